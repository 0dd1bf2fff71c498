### The sentences of templates/comments/artifacts.j2, translated by a model.

## brief

artifacts-brief-users = **Para:** { $users }.
artifacts-brief-out-of-scope = **Fica de fora:** { $exclusions }.

## modules

artifacts-module = **{ $module }** em { $path } ({ $technology }): { $purpose }.
artifacts-module-uses = Usa { $modules }.
artifacts-module-stories = Para { $stories }.

## contracts

artifacts-contract = { $consumer } usa { $provider } por meio de:

## adrs

artifacts-adr-context = **Contexto:** { $context }
artifacts-adr-decision = **Decisão:** { $decision }
artifacts-adr-consequences = **Consequências:** { $consequences }

## environment

artifacts-environment = { $image }, com { $cpus } e { $memory_mib } MiB, a soma dos módulos.

## threats

artifacts-no-threats = nenhuma digna de nota.
artifacts-threat = **{ $severity }:** { $threat }. *Mitigação:* { $mitigation }

## rfcs

artifacts-rfc-option = **{ $option }.** *A favor:* { $pros }. *Contra:* { $cons }
artifacts-rfc-recommendation = **Recomendação: { $recommendation }.**

artifacts-rule-replaces = *Ela substitui { $rule }: { $text }*
