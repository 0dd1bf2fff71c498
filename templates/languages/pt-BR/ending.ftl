### The sentences of templates/comments/ending.j2, translated by a model.

ending-answer = Com base no código em `{ $commit }`:
ending-gates-on-queued-commit = Os gates no commit da fila de merge `{ $commit }`:
ending-gates-on-commit = Os gates no commit `{ $commit }`:
ending-has-files-already = ✅ O repositório já tem estes arquivos.
ending-draft-of-unfinished-work = 📝 **{ $sign }{ $number } é um rascunho do trabalho inacabado.** `/crew fix` lá faz o desenvolvedor continuar.
ending-open-as-draft = ✅ **{ $sign }{ $number } está aberto como rascunho.** Vou marcá-lo como pronto quando as verificações do próprio repositório passarem.
ending-ready-for-review = ✅ **{ $sign }{ $number } está pronto para a sua revisão.**
ending-merging-is-up-to-you = O merge é com você.
ending-paused = **A execução está pausada** (origem `{ $origin }`).
ending-failed = **A execução falhou** (origem `{ $origin }`).
ending-stopped = **A execução parou** (origem `{ $origin }`).
ending-see-environment = `/crew env` mostra como as coisas estão.
ending-work-is-kept = O trabalho fica guardado.
ending-retry-once-reopened = Depois de reabrir, `/crew retry` continua daqui.
ending-retry-reopens = `/crew retry` reabre a issue e continua daqui.
ending-retry-with-budget = O trabalho feito fica guardado. Quando houver espaço no orçamento, `/crew retry` também continua.
ending-publish-offers-draft = `/crew publish` o oferece como rascunho.
ending-ask-again = Você pode perguntar de novo com `/crew ask`.
ending-checks-failed = As verificações que não puderam rodar falharam.
ending-checks-failed-review-again = As verificações que não puderam rodar falharam. `/crew review` tenta de novo.
ending-retry-with-hints = O trabalho feito fica guardado. Deixe dicas em um comentário, se tiver, e depois `/crew retry` continua daqui.
ending-retry = `/crew retry` tenta de novo.
