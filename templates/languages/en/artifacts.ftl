### The sentences of templates/comments/artifacts.j2.

## brief

artifacts-brief-users = **For:** { $users }.
artifacts-brief-out-of-scope = **Left out:** { $exclusions }.

## modules

artifacts-module = **{ $module }** in { $path } ({ $technology }): { $purpose }.
artifacts-module-uses = Uses { $modules }.
artifacts-module-stories = For { $stories }.

## contracts

artifacts-contract = { $consumer } uses { $provider } through:

## adrs

artifacts-adr-context = **Context:** { $context }
artifacts-adr-decision = **Decision:** { $decision }
artifacts-adr-consequences = **Consequences:** { $consequences }

## environment

artifacts-environment = { $image }, with { $cpus } and { $memory_mib } MiB, the sum of the modules'.

## threats

artifacts-no-threats = none worth a word.
artifacts-threat = **{ $severity }:** { $threat }. *Mitigation:* { $mitigation }

## rfcs

artifacts-rfc-option = **{ $option }.** *For:* { $pros }. *Against:* { $cons }
artifacts-rfc-recommendation = **Recommended: { $recommendation }.**

artifacts-rule-replaces = *It replaces { $rule }: { $text }*
