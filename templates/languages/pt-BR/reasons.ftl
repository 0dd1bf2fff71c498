### The sentences of templates/reasons.j2, translated by a model.

## stopped

reasons-stopped = { $login } interrompeu o trabalho.

## died

reasons-died = O forgecrew foi encerrado à força { $count } vezes seguidas no mesmo passo. O operador deve olhar o log, a memória e o disco da máquina.

## outage

reasons-outage =
    { $count ->
        [1] Desisti após { $count } tentativa.
       *[other] Desisti após { $count } tentativas.
    }

## stalled

reasons-stalled =
    { $minutes ->
        [1] Desisti após { $minutes } minuto sem sandbox.
       *[other] Desisti após { $minutes } minutos sem sandbox.
    }

## obstacle

reasons-obstacle-stopped = { $login } parou o ambiente deste repositório. `/crew env start` o inicia de novo.
reasons-obstacle-job-started-again = O job de CI `{ $workflow }` não se conectou, embora tenha sido iniciado { $count } vezes. Veja o log dele.
reasons-obstacle-job = O job de CI `{ $workflow }` ainda não se conectou.
reasons-obstacle-no-runner-online = Nenhum runner online tem `{ $needs }`. `/crew runner` lista os deste repositório.
reasons-obstacle-no-runner = Este repositório não tem runner. Inicie `forgecrew runner` em uma máquina, e ele dirá a um mantenedor como pareá-lo.

## scope

reasons-scope-task = o orçamento desta tarefa
reasons-scope-run = o orçamento da execução inteira
reasons-scope-area-day = o orçamento de hoje da área { $area }
reasons-scope-area-month = o orçamento deste mês da área { $area }
reasons-scope-repository-day = o orçamento de hoje do repositório
reasons-scope-repository-month = o orçamento deste mês do repositório
reasons-scope-installation-day = o orçamento de hoje da instalação
reasons-scope-installation-month = o orçamento deste mês da instalação

## budget

reasons-budget-of-task-used-up = O orçamento de { $limit } acabou: a próxima chamada ao modelo pode custar { $needed }, e restam { $left }.
reasons-budget-kept-for-review = Disso, { $amount } fica reservado para a revisão.

# The "d" joins the article that $budget begins with: "do orçamento".
reasons-budget-too-little-left = O que resta d{ $budget } não basta para a próxima chamada ao modelo.
reasons-budget-only-left = D{ $budget }, de { $limit }, restam só { $left }, e a próxima chamada ao modelo pode custar { $needed }.
reasons-budget-raise-by-operator = O operador o define em `[budgets]`, no forgecrew.toml.
reasons-budget-raise-by-option = Aumente-o com `--budget`.
reasons-budget-raise-by-commit = Aumente-o em `.crew/config.toml` e faça o commit.
reasons-budget-raise-and-go-on = Um mantenedor pode aumentá-lo com `/crew budget USD`, e então o trabalho continua.
reasons-budget-raise-for-area = Um mantenedor pode aumentá-lo com `/crew budget { $area } { $period } USD`.
reasons-budget-raise-for-period = Um mantenedor pode aumentá-lo com `/crew budget { $period } USD`.
reasons-budget-raise-in-settings = Aumente-o com `budget_usd` ou `[budgets]` em `.crew/config.toml`.

## iterations

reasons-iterations = O { $agent } foi parado antes de terminar, no seu limite de { $limit } chamadas ao modelo. Ao continuar, ele recebe outras tantas.

## idle

reasons-idle-short-of-money = { $model } respondeu três vezes seguidas sem terminar: o orçamento só lhe deixava respostas curtas. Aumente o orçamento ou reduza `effort`.
reasons-idle-cut-off = { $model } respondeu três vezes seguidas sem terminar: foi cortado no limite de saída. Aumente `max_output_tokens` ou use outro modelo.
reasons-idle-no-tool-call = { $model } respondeu três vezes seguidas sem chamar uma ferramenta. Use um modelo que seja bom em chamar ferramentas.

## loop

reasons-loop = O { $agent } ficou repetindo a mesma chamada, com o mesmo resultado. Um modelo mais forte que { $model }, ou uma dica em um comentário, pode ajudar.

## overflow

reasons-overflow = A tarefa do { $agent } não cabe no contexto de { $model }, nem com o histórico cortado. Confira se `context_tokens` não passa do que o servidor realmente permite, ou use um modelo com contexto maior.

## gave_up

reasons-gave-up = O { $agent } não conseguiu terminar:

## corrections

reasons-corrections =
    { $count ->
        [1] `{ $check }` rejeitou o trabalho { $count } vez, então nada foi publicado. Na última:
       *[other] `{ $check }` rejeitou o trabalho { $count } vezes, então nada foi publicado. Na última:
    }

## gate_error

reasons-gate-error = { $summary } Um gate que não pôde rodar não passou, então nada foi publicado.

## rounds

reasons-checks-still-fail =
    `{ $checks }` ainda { $count ->
        [1] falha
       *[other] falham
    } após { $limit ->
        [1] { $limit } correção
       *[other] { $limit } correções
    }, o máximo que a equipe faz sem que peçam.
reasons-conflicts-again =
    { $limit ->
        [1] Há conflito de novo após { $limit } merge da branch de destino, o máximo que a equipe faz sem que peçam.
       *[other] Há conflito de novo após { $limit } merges da branch de destino, o máximo que a equipe faz sem que peçam.
    }

## closed

reasons-closed =
    { $thread ->
        [issue] A issue foi { $state ->
            [merged] mesclada
           *[closed] fechada
        }.
       *[other] O { $thread } foi { $state ->
            [merged] mesclado
           *[closed] fechado
        }.
    }

## unfinished

reasons-unfinished = Este trabalho está inacabado e não passou pelos gates.

## has_secrets

reasons-has-secrets = O trabalho não pode ser publicado como está.

## superseded

reasons-superseded = Um commit mais novo foi enviado.

## asked_again

reasons-asked-again = A mesclagem foi pedida de novo.

## dropped_commit

reasons-dropped-commit = `{ $target }` descartou o commit `{ $commit }`, que esta branch ainda contém e um merge traria de volta. Faça o rebase da branch sem ele, ou feche isto e comece de novo.

## repository_archived

reasons-repository-archived = O repositório está arquivado. Desarquive-o para a equipe continuar.

## thread_locked

reasons-thread-locked = A conversa está bloqueada. Desbloqueie-a para a equipe continuar.

## thread_gone

reasons-thread-gone = A conversa foi excluída ou movida, ou o bot não consegue mais vê-la.

## bug

reasons-bug = O log da execução não combina com o próximo passo, o que é um bug do forgecrew.

## setup

reasons-setup-failed = Os comandos de `setup` falharam.
reasons-setup-timed-out = Os comandos de `setup` excederam o tempo.
reasons-setup-out-of-memory = Os comandos de `setup` ficaram sem memória.
reasons-setup-out-of-disk-space = Os comandos de `setup` encheram o disco.
reasons-setup-too-many-processes = Os comandos de `setup` iniciaram processos demais.
reasons-mend-setup = Corrija-os, ou defina `setup` em `.crew/config.toml`.

## no_runner

reasons-test-runner-missing = Os testes não podem começar, pois `{ $program }` não está instalado onde os comandos rodam. Nenhuma alteração passaria enquanto isso.

## setup_reused

reasons-setup-reused = Foi usado um resultado anterior, pois a imagem, os comandos e os arquivos que eles leem são os mesmos.

## denied

reasons-action-setup = executar o `setup`
reasons-action-test = rodar os testes
reasons-action-format = rodar o formatador
reasons-action-waive-tests = seguir com testes falhando
reasons-action-publish = publicar a alteração
reasons-action-attest = assinar um recibo
reasons-action-adopt-image = a imagem proposta
reasons-action-adopt-commands = os comandos que o engenheiro de setup encontrou
reasons-action-chore = isso
reasons-action-mark-ready = encerrar o rascunho
reasons-action-confirm = o resumo
reasons-action-promote = o backlog
reasons-action-execute = o plano
reasons-denied-by-person = { $login } não aprovou { $action }.
reasons-denied-by-policy = A política proíbe { $action }.
reasons-another-image = Para usar outra, defina `image` em `.crew/config.toml`.

## scaffold

reasons-scaffold = É a estrutura inicial de um plano que um mantenedor aprovou.

## undelivered

reasons-missing-stories = Ainda falta, da parte do { $agent }: uma história completa para { $rules }.
reasons-missing-threat-models = Ainda falta, da parte do { $agent }: um modelo de ameaças para { $stories }.
reasons-artifact-brief = o resumo com suas regras
reasons-artifact-backlog = o backlog
reasons-artifact-architecture = a arquitetura
reasons-artifact-image = a imagem escolhida
reasons-artifact-execution-plan = o plano de execução
reasons-missing-artifact = Ainda falta, da parte do { $agent }: { $artifact }.
reasons-missing-update = Ainda falta, da parte do { $agent }: { $artifact }, em versão atualizada.
reasons-last-call-refused = A última chamada dele foi recusada:

## gave_no_answer

reasons-gave-no-answer = Não consegui terminar.
reasons-write-again = Para eu continuar, escreva-me de novo.

## jobs_blocked

reasons-job-blocked = { $job } está bloqueada (execução { $run }): { $reason }
reasons-rest-is-done = Tudo o que não depende disso foi feito.

## not_integrated

reasons-not-integrated = `{ $branch }` conflita com `{ $trunk }` em { $paths }. Faça você o merge e continue a execução.

## learning_budget

reasons-learning-budget = A próxima chamada pode custar { $needed }, e restam apenas { $left }. Aumente `{ $agent }_usd` em `[learning]`, no `.crew/config.toml`.
reasons-remedy-install = `{ $program }` não está instalado. Onde o bot roda, `{ $command }` o instala; ou indique uma `image` que o tenha.
reasons-remedy-another-version = O projeto precisa de outra versão de { $program }. Onde o bot roda, `{ $command }` a instala; ou indique uma `image` que a tenha.
reasons-remedy-lock-file = O arquivo de lock está desatualizado. Execute `{ $command }` e faça commit dele.
reasons-scope-owner-day = o orçamento de { $owner } para hoje
reasons-scope-owner-month = o orçamento de { $owner } para este mês
