### The sentences of templates/comments/pull.j2, translated by a model.

pull-what-changed = O que mudou
pull-how-it-was-tested = Como foi testado
pull-rules = Regras
pull-rule-test = ✅ { $test } em { $path }
pull-rule-has-no-test = *Nenhum teste dela passou aqui.*
pull-who-decided = Quem decidiu
pull-covered-by-plan = { $approver } aprovou o plano em #{ $plan }, o que cobre a publicação disto.
pull-planned-reviewed-approved = { $approver } aprovou o plano em #{ $plan }, os agentes do forgecrew escreveram e revisaram, e { $publisher } aprovou a publicação.
pull-planned-reviewed-autopilot = { $approver } aprovou o plano em #{ $plan }, os agentes do forgecrew escreveram e revisaram, e a publicação foi no piloto automático.
pull-planned-approved = { $approver } aprovou o plano em #{ $plan }, os agentes do forgecrew escreveram, e { $publisher } aprovou a publicação.
pull-planned-autopilot = { $approver } aprovou o plano em #{ $plan }, os agentes do forgecrew escreveram, e a publicação foi no piloto automático.
pull-asked-reviewed-approved = { $requester } pediu, os agentes do forgecrew escreveram e revisaram, e { $publisher } aprovou a publicação.
pull-asked-reviewed-autopilot = { $requester } pediu, os agentes do forgecrew escreveram e revisaram, e a publicação foi no piloto automático.
pull-asked-approved = { $requester } pediu, os agentes do forgecrew escreveram, e { $publisher } aprovou a publicação.
pull-asked-autopilot = { $requester } pediu, os agentes do forgecrew escreveram, e a publicação foi no piloto automático.
pull-sent-back =
    { $count ->
        [1] Os gates devolveram o trabalho uma vez.
       *[other] Os gates devolveram o trabalho { $count } vezes.
    }
pull-cost =
    { $calls ->
        [1] Custou { $spent } em { $calls } chamada ao modelo.
       *[other] Custou { $spent } em { $calls } chamadas ao modelo.
    }

## summary

pull-has-commits-of = Isto tem os commits de { $sign }{ $number }, e mais um:
pull-later-commit = Depois, em `{ $commit }`: **{ $title }**

pull-rule-test-in-part = Em parte: { $test } em { $path }
