### The sentences of templates/comments/plan.j2, translated by a model.

## status

plan-title = Plano: { $name }
plan-step-need = Necessidade
plan-step-backlog = Backlog
plan-step-architecture = Arquitetura
plan-step-environment = Ambiente
plan-step-execution-plan = Plano de execução
plan-step-build = Construção
plan-done =
    { $count ->
        [1] ✅ **Concluído**, com merge de { $count } { $pull }.
       *[other] ✅ **Concluído**, com merge de { $count } { $pull }s.
    }
plan-step-acceptance = Aceitação
plan-change-new-criterion = **Novo:** { $text }
plan-failed = ⛔ **Falhou.**
plan-stopped = ⛔ **Parado.**
plan-no-task-until-retry = Nenhuma tarefa começa antes de `/crew retry`.
plan-on-hold = ⏸️ **Em espera.** Nenhuma tarefa começa até a etiqueta `crew:hold` ser retirada.
plan-agent-at-work = ⚙️ **O { $agent } está trabalhando.** `/crew stop` para o plano.
plan-progress =
    { $wanted ->
        [1] ⚙️ **Merge feito em { $merged } de { $wanted } { $pull }.** `/crew stop` para o plano.
       *[other] ⚙️ **Merge feito em { $merged } de { $wanted } { $pull }s.** `/crew stop` para o plano.
    }
plan-waits-for-confirming = **Um { $role }**, para confirmar a necessidade: `/crew approve { $card }`
plan-waits-for-promoting = **Um { $role }**, para promover as histórias: `/crew approve { $card }`
plan-waits-for-approving = **Um { $role }**, para aprovar o plano de execução: `/crew approve { $card }`
plan-waits-for-answer-to-other-agent = **Um colaborador**, para responder ao { $agent } com `/crew to { $name } …`: { $question }
plan-waits-for-answer = **Um colaborador**, para responder ao { $agent }: { $question }
plan-waits-for-lifting-hold = **Um colaborador**, para tirar da espera { $issue }
plan-waits-for-merge = **Alguém que possa mesclar**, para revisar e mesclar { $sign }{ $number }
plan-waits-for-card-in-pull = **Um { $role }**, para responder ao cartão em { $sign }{ $number }
plan-waits-for-card-in-issue = **Um { $role }**, para responder ao cartão de { $issue }: `/crew approve { $card }`
plan-waits-for-answer-in-issue = **Um colaborador**, para responder à pergunta de { $issue }: { $question }
plan-waits-for-end-of-hold = **Um colaborador**, para encerrar a espera em { $issue }
plan-waits-for-reopening = **Um colaborador**, para reabrir { $sign }{ $number }, ou fechar { $issue }
plan-waits-for-retry-with-pull = **Um colaborador**, para escrever `/crew retry`, ou fechar { $issue } e { $sign }{ $number }: { $reason }
plan-waits-for-retry = **Um colaborador**, para escrever `/crew retry`, ou fechar { $issue }: { $reason }
plan-ask-for-another-scaffold = Ou peça aqui outra estrutura inicial ao líder de desenvolvimento.
plan-waiting-for = **À espera de**
plan-job-columns = | Trabalho | História | Módulo | Estado |
plan-job-queued = Na fila
plan-job-held = ⏸️ Em espera
plan-job-working = ⚙️ Em andamento
plan-job-waiting = ⏸️ Aguardando
plan-job-in-review = 👀 Em revisão
plan-job-stopped = ⛔ Parado
plan-job-blocked = ⛔ Bloqueado
plan-job-merged = ✅ Mesclado
plan-job-dropped = Descartado
plan-job-after = depois de { $jobs }
plan-stories = **Histórias**
plan-story-closed = (fechada)
plan-rules-tested = Regras: { $tested } de { $rules } têm teste
plan-rule-columns = | Regra | Histórias | Tarefas | Testes |
plan-rule-test = { $test } em { $path }
plan-rule-not-yet-tested = ainda não
plan-rule-has-no-test = nenhum
plan-appsec-did-not-finish = ⚠️ O engenheiro de appsec não terminou, e o plano segue sem ele.
plan-where-comments-go = Um comentário vai para o { $agent }, e `/crew to AGENTE`, para outro
plan-spent-with-planning = { $total } gastos, { $on_planning } deles no planejamento
plan-spent = { $total } gastos

## uncovered

plan-uncovered-rules = ⚠️ **Regras que não se mostrou que valem**
plan-uncovered-no-story = nenhuma história aberta
plan-uncovered-no-task = nenhuma tarefa foi feita
plan-uncovered-no-test = nenhum teste dela passou

## card

plan-action-confirm = confirmar a necessidade
plan-action-promote = promover as histórias
plan-action-execute = executar o plano
plan-card-plan-stopped = O plano parou.
plan-card-outdated = O que isto mostrava mudou desde então.
plan-developer-can-answer-or-label = **Um { $role }** (qualquer pessoa com acesso de escrita) pode responder com `/crew approve { $card }` ou com a etiqueta `crew:approve`.
plan-developer-can-answer = **Um { $role }** (qualquer pessoa com acesso de escrita) pode responder com `/crew approve { $card }`.
plan-maintainer-can-answer-or-label = **Um { $role }** (qualquer pessoa com acesso de manutenção ou administração) pode responder com `/crew approve { $card }` ou com a etiqueta `crew:approve`.
plan-maintainer-can-answer = **Um { $role }** (qualquer pessoa com acesso de manutenção ou administração) pode responder com `/crew approve { $card }`.
plan-how-to-change-or-deny = Para mudar algo, diga em um comentário. `/crew deny { $card }` encerra o plano.

## confirm

plan-brief-with-version = 💡 **O criativo** entende **{ $title }** assim (versão { $version }):
plan-brief = 💡 **O criativo** entende **{ $title }** assim:
plan-rules = **Regras**

## promote

plan-backlog-corrected = 📋 **O product owner** corrigiu o backlog.
plan-backlog =
    { $count ->
        [1] 📋 **O product owner** tem { $count } história, cobrindo todas as regras.
       *[other] 📋 **O product owner** tem { $count } histórias, cobrindo todas as regras.
    }
plan-story-size =
    { $criteria ->
        [1] { $criteria } critério
       *[other] { $criteria } critérios
    } de aceitação, { $tasks ->
        [1] { $tasks } tarefa
       *[other] { $tasks } tarefas
    }
plan-story-taken-out = **{ $story } { $title }** é retirada, e a issue dela é fechada.
plan-story-incomplete = { $story } { $title } fica de fora, pois lhe falta: { $parts }.
plan-promoting-means = Aprovar dá uma issue a cada história e passa o trabalho ao arquiteto. Nenhum código é escrito ainda.

## execute

plan-execution-with-version = 🧭 **O líder de desenvolvimento** propõe (versão { $version }): { $summary }
plan-execution = 🧭 **O líder de desenvolvimento** propõe: { $summary }
plan-task-columns = | Tarefa | História | Módulo | Depois de |
plan-task-started = (iniciada)
plan-task-details = O que cada tarefa entrega
plan-story-not-buildable = ⚠️ **{ $story } não pode ser construída**, e fica de fora: { $why }
plan-question-still-open = ❓ A pergunta do { $agent } continua aberta: { $question }
plan-approving = Aprovar:
plan-approving-more-developers =
    { $count ->
        [1] permite o trabalho simultâneo de **{ $count } desenvolvedor** (⚠️ acima do habitual, que é { $usual }), cada tarefa em uma issue própria.
       *[other] permite o trabalho simultâneo de **{ $count } desenvolvedores** (⚠️ acima do habitual, que é { $usual }), cada tarefa em uma issue própria.
    }
plan-approving-developers =
    { $count ->
        [1] permite o trabalho simultâneo de **{ $count } desenvolvedor**, cada tarefa em uma issue própria.
       *[other] permite o trabalho simultâneo de **{ $count } desenvolvedores**, cada tarefa em uma issue própria.
    }
plan-autopilot-publishes = deixa o piloto automático abrir cada { $pull }, a menos que ele altere o CI. As pessoas fazem o merge.
plan-developers-ask = não abre nenhum { $pull } antes de um cartão, a menos que um mantenedor escreva `/crew autopilot on`. As pessoas fazem o merge.
plan-approving-higher-budget = libera **{ $budget } por tarefa** (⚠️ acima do habitual, que é { $usual }), e o mesmo para cada outro trabalho, como uma aceitação ou um reparo: no máximo { $total }.
plan-approving-budget = libera **{ $budget } por tarefa**, e o mesmo para cada outro trabalho, como uma aceitação ou um reparo: no máximo { $total }.
plan-approving-first-commit-and-documents = envia um primeiro commit vazio para { $base }, e abre um { $pull } com os documentos do plano em { $folder }, e outro no fim, se eles mudarem.
plan-approving-documents = abre um { $pull } com os documentos do plano em { $folder }, e outro no fim, se eles mudarem.
plan-approving-scaffold-replaces-files = acrescenta a ele a estrutura inicial abaixo, no lugar de arquivos de mesmo nome,
plan-approving-scaffold = acrescenta a ele a estrutura inicial abaixo,
plan-sets-test-setup-image-resources = e define `test` como { $test } e `setup` como { $setup }, que roda **com acesso à rede**, em `.crew/config.toml`, com a imagem e os recursos do líder de infra.
plan-sets-test-setup-resources = e define `test` como { $test } e `setup` como { $setup }, que roda **com acesso à rede**, em `.crew/config.toml`, com os recursos do líder de infra.
plan-sets-test-setup = e define `test` como { $test } e `setup` como { $setup }, que roda **com acesso à rede**, em `.crew/config.toml`.
plan-sets-test-image-resources = e define `test` como { $test } em `.crew/config.toml`, com a imagem e os recursos do líder de infra.
plan-sets-test-resources = e define `test` como { $test } em `.crew/config.toml`, com os recursos do líder de infra.
plan-sets-test = e define `test` como { $test } em `.crew/config.toml`.
plan-ci-may-run-scaffold = A CI do repositório pode executar esse código.
plan-approving-infrastructure = faz o engenheiro de infra propor os seus arquivos por último, para poder testá-los no código pronto.
plan-scaffold =
    { $count ->
        [1] A estrutura inicial: { $count } arquivo
       *[other] A estrutura inicial: { $count } arquivos
    }
plan-empty-file = { $path } está vazio.

## ending

plan-carried-out = ✅ **O plano foi executado.**
plan-tally-with-dropped =
    Merge de { $merged ->
        [1] { $merged } { $pull }
       *[other] { $merged } { $pull }s
    }, { $dropped } sem merge, e { $tested } de { $rules ->
        [1] { $rules } regra
       *[other] { $rules } regras
    } com teste.
plan-tally =
    Merge de { $merged ->
        [1] { $merged } { $pull }
       *[other] { $merged } { $pull }s
    }, e { $tested } de { $rules ->
        [1] { $rules } regra
       *[other] { $rules } regras
    } com teste.
plan-where-the-reasons-are = As regras e decisões estão em { $folder }.
plan-close-when-satisfied = Diga aqui o que você quer mudar, e este plano continua. Feche esta issue quando estiver tudo certo.
plan-ending-failed = ⛔ **O plano falhou.**
plan-ending-stopped = ⛔ **O plano parou.**
plan-tasks-stopped-too = As tarefas também param, e os { $pull }s abertos continuam abertos.
plan-words-not-answered = Os planejadores não responderam ao que { $login } escreveu por último, e farão isso se o plano continuar.
plan-work-is-kept = Todo o trabalho fica guardado.
plan-retry-reopens = Deixe dicas em um comentário, se tiver, e depois `/crew retry` reabre a issue e continua daqui.
plan-retry = Deixe dicas em um comentário, se tiver, e depois `/crew retry` continua daqui.

## question

plan-how-to-answer-appsec = Nada espera por isto. Responda com `/crew to appsec …`, o que fica registrado como decisão.
plan-how-to-answer = Quem tem acesso de escrita pode responder em um comentário, que fica registrado como decisão.

## said

plan-agent-says = **O { $agent }:**

## architecture

plan-architecture-with-version = 🏛️ **O arquiteto** (versão { $version }): { $summary }
plan-architecture = 🏛️ **O arquiteto**: { $summary }
plan-diagram = Diagrama C4
plan-contracts =
    { $count ->
        [1] { $count } contrato
       *[other] { $count } contratos
    }
plan-decisions =
    { $count ->
        [1] { $count } decisão
       *[other] { $count } decisões
    }

## election

plan-election = 🧱 **O líder de infra** escolhe { $environment }
plan-infrastructure-pull = O que o { $pull } dele vai acrescentar, depois do merge das tarefas

## threats

plan-threats-with-high-severity =
    { $count ->
        [1] 🛡️ **O engenheiro de appsec** encontra { $count } ameaça no projeto, { $high } de gravidade alta.
       *[other] 🛡️ **O engenheiro de appsec** encontra { $count } ameaças no projeto, { $high } de gravidade alta.
    }
plan-threats =
    { $count ->
        [1] 🛡️ **O engenheiro de appsec** encontra { $count } ameaça no projeto.
       *[other] 🛡️ **O engenheiro de appsec** encontra { $count } ameaças no projeto.
    }
plan-tasks-get-threats = Cada tarefa que começar daqui em diante recebe as da sua história.
plan-threat-details = Ameaças e mitigações

## prototype

plan-prototype = 🎨 **O designer de UX** tem um protótipo, **{ $title }**:
plan-link-opens-screen = “{ $label }” abre { $screen }
plan-how-to-open-prototype = Para navegar nele, salve isto como <code>prototype.html</code>. Ele também vem com os documentos do plano.

## rfcs

plan-rfcs = 🔬 **O engenheiro staff** aconselha o arquiteto:

## corrected

plan-corrected = A equipe corrigiu isto no plano. Alguém editou o texto acima, então ele fica como está, e prevalece onde os dois diferem. A versão da equipe:

## too_many_letters

plan-too-many-messages = O { $agent } lê no máximo { $limit } mensagens de uma vez, então não recebeu esta, de { $login }. Envie-a de novo, por favor:

## on_a_pull

plan-on-a-pull = Um plano começa em uma issue. Em um { $pull }, `/crew fix` continua o trabalho.

## confidential

plan-confidential = Esta issue é confidencial, e as issues e os documentos de um plano não seriam. Comece-o em uma issue que todos no projeto possam ler.

## no_plan

plan-no-plan = Não há plano em andamento aqui, então não há agente a escolher. `/crew plan` começa um.

## no_such_agent

plan-no-such-agent = Não entendi para quem é isso. Escreva `/crew to AGENTE texto` com um destes: { $agents }. Com um desenvolvedor, fala-se na issue da tarefa dele.

## in_a_plan

plan-task-not-started = Isto pertence ao plano em #{ $plan }, que começa o trabalho quando chegar a vez. Para mudar o que será construído, edite esta issue; para descartar, feche-a.
plan-task-has-pull = Isto pertence ao plano em #{ $plan }, e o trabalho está feito. Peça mudanças no seu { $pull }, ou na issue do plano.
plan-task-stopped = Isto pertence ao plano em #{ $plan }, e o trabalho feito fica guardado. Deixe dicas em um comentário, se tiver, e depois `/crew retry` continua.

## Delivery by epic

plan-progress-of-tasks =
    { $wanted ->
        [1] ⚙️ **{ $built } de { $wanted } tarefa construída.** `/crew stop` para o plano.
       *[other] ⚙️ **{ $built } de { $wanted } tarefas construídas.** `/crew stop` para o plano.
    }
plan-job-stacked = ✓ Construído
plan-approving-epics =
    { $count ->
        [1] Você recebe **um { $pull }**, com um commit por tarefa, depois que um testador experimentar as histórias no produto em execução, até { $walks } vezes.
       *[other] Você recebe **{ $count } { $pull }s**, um por épico com um commit por tarefa, cada um depois que um testador experimentar as suas histórias no produto em execução, até { $walks } vezes.
    }
plan-approving-first-commit-and-documents-in-epic = envia um primeiro commit vazio para { $base }, e começa o primeiro { $pull } com os documentos do plano em { $folder }.
plan-approving-documents-in-epic = começa o primeiro { $pull } com os documentos do plano em { $folder }.
plan-approving-egress = ⚠️ deixa **todo comando das tarefas acessar qualquer host da internet**, a menos que `hosts` nas configurações limite isso. O arquiteto pede: { $why }
plan-egress-is-set = A estrutura inicial define `network = "egress"` também para o trabalho futuro.
plan-egress-ends-with-the-plan = Outros trabalhos só têm esse acesso se `[environment]` em `.crew/config.toml` tiver `network = "egress"`.
plan-uncovered-contradicted = um critério de aceitação da sua história falhou
plan-rule-contradicted = ❌ um critério falhou
plan-criteria-that-failed = ❌ **Critérios que falharam na última tentativa**
plan-tester-at-work = ⚙️ **O testador de aceitação está experimentando o produto.** `/crew stop` para o plano.
plan-approving-image = adota { $image } como a imagem do projeto.
plan-rule-test-in-part = em parte, por { $test } em { $path }
plan-uncovered-partly = testada só em parte
plan-tally-of-criteria = { $holding } de { $all } critérios de aceitação são atendidos.
plan-criteria-that-do-not-hold = ⚠️ **Critérios que não foram comprovados**
plan-how-to-run = **Para rodar:**

## change

plan-action-change = mudar o plano
plan-waits-for-approving-a-change = **Um { $role }**, para aprovar a mudança: `/crew approve { $card }`
plan-how-to-refuse-a-change = Para que seja feito de outro jeito, diga em um comentário. `/crew deny { $card }` recusa a mudança, e o plano segue como estava.
plan-change-words = { $login } escreveu:
plan-change-intro = 🧭 **Isto é o que muda:**
plan-change-new-rule = Nova regra **{ $rule }**: { $text }
plan-change-rule-gone = A regra **{ $rule }** sai. Ela dizia: { $text }
plan-change-rule = A regra **{ $rule }** agora diz: { $text } *Antes: { $before }*
plan-change-story = História **{ $story } { $title }**: { $text }
plan-change-taken-out = **{ $item } { $title }** sai do plano.
plan-change-architecture = A arquitetura passa à versão { $version }, mostrada acima.
plan-change-task = Tarefa **{ $task } { $title }**: { $text }
plan-change-same-terms = O orçamento continua em { $budget } por tarefa.
