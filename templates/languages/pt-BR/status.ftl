### The sentences of templates/comments/status.j2, translated by a model.

status-preparing = Lendo o repositório
status-setting-up = Instalando dependências
status-finding-commands = O engenheiro de setup está descobrindo como os testes rodam
status-testing-the-base = Rodando os testes antes de qualquer alteração
status-answering = Lendo o código para responder
status-looking-back = Revendo trabalhos anteriores
status-correcting = O { $agent } está corrigindo a alteração
status-developing = O { $agent } está trabalhando nisso
status-installing-the-change = Instalando as dependências da alteração
status-testing = Testando a alteração
status-proving = Rodando os testes da alteração sem ela
status-reviewing = O { $agent } está lendo a alteração
status-scanning = Passando a alteração pelos gates
status-pushing = Enviando o commit
status-opening-pull = Abrindo o { $pull }
status-merged = ✅ **O { $pull } foi mesclado**, então a execução terminou.
status-done = ✅ **Concluído.**
status-done-with-no-commit = ✅ **Respondido abaixo**, sem novo commit.
status-answered = 💬 **Respondido**, sem alteração.
status-ready-for-review = { $sign }{ $number } está pronto para a sua revisão.
status-open-as-draft = { $sign }{ $number } está aberto como rascunho. Vou marcá-lo como pronto quando as verificações do próprio repositório passarem.
status-draft-of-unfinished-work = 📝 **{ $sign }{ $number } é um rascunho do trabalho inacabado.** `/crew fix` lá faz o desenvolvedor continuar.
status-has-files-already = ✅ **O repositório já tem estes arquivos.**
status-paused-by-budget = ⏸️ **Pausado por um orçamento**, com o trabalho guardado. `/crew budget` mostra os limites.
status-failed = ⛔ **Falhou.**
status-stopped = ⛔ **Parado.**
status-retry = `/crew retry` continua daqui.
status-on-hold = ⏸️ **Em espera.** Continua quando a etiqueta `crew:hold` for retirada.
status-parked = 💤 **Em repouso**, com o sandbox liberado.
status-parked-until-card-answered = Continua quando um { $role } responder a `{ $card }`.
status-parked-until-question-answered = Continua quando alguém responder à pergunta do { $agent }.
status-waiting-for-card = ⏸️ **Esperando um { $role }** aprovar ou negar `{ $card }`.
status-waiting-for-answer = ⏸️ **Esperando uma resposta** à pergunta do { $agent }.
status-waiting-for-environment = ⏳ **Esperando o ambiente**, para continuar sozinho.
status-waiting-for-broker = ⏳ **Esperando o broker**, para continuar sozinho.
status-waiting-for-runner = ⏳ **Esperando um runner**, para continuar sozinho.
status-waiting-for-job = ⏳ **Esperando um job de CI**, para continuar sozinho.
status-outage =
    { $minutes ->
        [1] ⏳ **Retido por uma indisponibilidade.** Nova tentativa em até { $minutes } minuto.
       *[other] ⏳ **Retido por uma indisponibilidade.** Nova tentativa em até { $minutes } minutos.
    }
status-at-work = ⚙️ **{ $activity }.** `/crew stop` interrompe.
status-fallback-stands-in = { $fallback } substitui { $models }, que estava fora do ar ou recusou.
status-runner = Runner: { $runner }.
status-from-plain-words = Entendo o comentário de { $login } como `/crew fix`.
status-base-tests-pass = Testes: { $command }, que passa em { $base }.
status-base-tests-fail = Testes: { $command }, que já falha em { $base }.
status-base-tests-running = Testes: { $command }, que enquanto isso roda em { $base }.
status-sent-back-by-gate = Devolvido por `{ $check }` ({ $gate }): { $summary }
status-sent-back = Devolvido por `{ $check }`: { $summary }
status-commit = Commit `{ $commit }`: { $size }.
status-evidence = As evidências do commit { $commit }
status-unread-comments =
    { $count ->
        [1] O desenvolvedor ainda não leu o último comentário. `/crew fix` faz com que ele o leia.
       *[other] O desenvolvedor ainda não leu os últimos { $count } comentários. `/crew fix` faz com que ele os leia.
    }
status-comment-by = um comentário de { $login }
status-left-out-and-earlier = Ficou de fora, por vir de fora da equipe: { $comments } e mais { $count } de antes. Para incluir um, dê 👍 nele e comente, ou publique o link.
status-left-out = Ficou de fora, por vir de fora da equipe: { $comments }. Para incluir um, dê 👍 nele e comente, ou publique o link.

status-handed-in = ✅ **Pronto.** Isto chega com o { $pull } do seu épico; veja #{ $plan }.
