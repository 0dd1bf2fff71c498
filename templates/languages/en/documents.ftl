### The sentences of templates/comments/documents.j2.

## origin

documents-origin = Written by forgecrew from the log of run `{ $run }`. The crew does not read it back; `forgecrew documents { $run }` writes it again.

## rules

documents-rules-title = { $title }: business rules

## architecture

documents-architecture-title = { $title }: architecture
documents-context = Context
documents-modules = Modules
documents-stories = Stories
documents-contracts = Contracts
documents-environment = Environment

## decisions

documents-decisions-title = { $title }: decisions
documents-architects-decisions = The architect's
documents-staff-engineers-advice = The staff engineer's advice
documents-peoples-answers = People's answers
documents-agent-asked = The { $agent } asked:
documents-person-answered = { $login } answered:

## threats

documents-threats-title = { $title }: threats

documents-replaced-rules = Rules that no longer hold
documents-replaced-rule = { $rule }, replaced by { $by }: { $text }
documents-newest-stories = Stories of the newest plan
