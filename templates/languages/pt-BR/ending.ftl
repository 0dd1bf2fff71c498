### The sentences of templates/comments/ending.j2, translated by a model.

ending-answer = Com base no código em `{ $commit }`:
ending-not-a-bug = 💬 **Isto não parece ser um bug.**
ending-already-fixed = 💬 **Isto já está corrigido em { $base }.**
ending-needs-more = 💬 **Isto precisa de mais informações de quem relatou.**
ending-goes-on-with-answer = Continuo quando { $login } responder aqui.
ending-close-or-retry = Fechar fica a seu critério. Se eu estiver errado, escreva `/crew retry` e diga por quê.
ending-gates-on-queued-commit = Os gates no commit da fila de merge `{ $commit }`:
ending-gates-on-commit = Os gates no commit `{ $commit }`:
ending-paused = **A execução está pausada.**
ending-failed = **A execução falhou.**
ending-stopped = **A execução parou.**
ending-merge-called-off = **O merge foi cancelado.**
ending-not-begun = Não comecei o que foi pedido nesse meio-tempo. Isso espera por `/crew retry`.
ending-not-read = **Não tratei dessa mensagem.**
ending-see-environment = `/crew env` mostra como as coisas estão.
ending-work-is-kept = O trabalho fica guardado.
ending-retry-once-reopened = Depois de reabrir, `/crew retry` continua daqui.
ending-retry-reopens = `/crew retry` reabre a issue e continua daqui.
ending-retry-with-budget = O trabalho feito fica guardado. Quando houver espaço no orçamento, `/crew retry` também continua.
ending-publish-offers-draft = `/crew publish` o oferece como rascunho.
ending-ask-again = Você pode perguntar de novo com `/crew ask`.
ending-use-a-command = Se era para mim, escreva de novo, por favor, ou use um comando de `/crew help`.
ending-checks-failed = As verificações que não puderam rodar falharam.
ending-checks-failed-review-again = As verificações que não puderam rodar falharam. `/crew review` tenta de novo.
ending-retry-with-hints = O trabalho feito está guardado. `/crew retry`, seguido de qualquer dica, continua daqui.
ending-retry = `/crew retry` tenta de novo.
