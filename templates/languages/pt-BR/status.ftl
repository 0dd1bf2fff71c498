### The sentences of templates/comments/status.j2, translated by a model.

status-preparing = Lendo o repositório
status-setting-up = Instalando dependências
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
status-change-is-in-pull = A alteração está em { $sign }{ $number }.
status-paused-by-budget = ⏸️ **Pausado por um orçamento** (origem `policy`), com o trabalho guardado. `/crew budget` mostra os limites.
status-failed = ⛔ **Falhou** (origem `{ $origin }`).
status-stopped = ⛔ **Parado** (origem `{ $origin }`).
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
        [1] ⏳ **Retido por uma indisponibilidade** (origem `infra`). Nova tentativa em até { $minutes } minuto.
       *[other] ⏳ **Retido por uma indisponibilidade** (origem `infra`). Nova tentativa em até { $minutes } minutos.
    }
status-at-work = ⚙️ **{ $activity }.** `/crew stop` interrompe.
status-fallback-stands-in = { $fallback } substitui { $models }, que estava fora do ar ou recusou.
status-runner = Runner: { $runner }.
status-base-tests-pass = Testes: { $command }, que passa em { $base }.
status-base-tests-fail = Testes: { $command }, que já falha em { $base }.
status-base-tests-running = Testes: { $command }, que enquanto isso roda em { $base }.
status-sent-back-by-gate = Devolvido por `{ $check }` ({ $gate }): { $summary }
status-sent-back = Devolvido por `{ $check }`: { $summary }
status-commit = Commit `{ $commit }`: { $size }.
status-unread-comments =
    { $count ->
        [1] O desenvolvedor ainda não leu { $count } comentário recente. `/crew deny { $card } MOTIVO` devolve o trabalho junto com ele.
       *[other] O desenvolvedor ainda não leu { $count } comentários recentes. `/crew deny { $card } MOTIVO` devolve o trabalho junto com eles.
    }
status-comment-by = um comentário de { $login }
status-left-out-and-earlier = Ficou de fora, pois os agentes só leem quem tem acesso de escrita: { $comments } e mais { $count } de antes. Um desenvolvedor pode incluir um deles publicando o link.
status-left-out = Ficou de fora, pois os agentes só leem quem tem acesso de escrita: { $comments }. Um desenvolvedor pode incluir um deles publicando o link.
