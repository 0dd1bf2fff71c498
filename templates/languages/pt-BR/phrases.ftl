### Phrases that reach the templates from the code, translated by a model.

## What `/crew help` says of each command. "pull request" is replaced with what the forge calls one.

phrases-command-fix = Trabalhar nesta issue e abrir um pull request testado. Se já houver trabalho, alterá-lo.
phrases-command-plan = Levar esta ideia por um resumo, um backlog e uma arquitetura até pull requests testados.
phrases-command-to = Em um plano, falar com um agente que não seja o ativo.
phrases-command-ask = Responder com base no código, sem alterar nada.
phrases-command-review = Rodar os dois gates neste pull request e publicá-los como verificações.
phrases-command-approve = Permitir uma ação em espera. Com `always`, permitir comandos assim neste repositório daqui em diante.
phrases-command-deny = Recusar uma ação em espera. O agente fica sabendo o motivo.
phrases-command-stop = Parar o trabalho nesta conversa.
phrases-command-retry = Tentar de novo depois de uma parada ou de uma falha.
phrases-command-publish = Oferecer como rascunho o trabalho de uma correção que parou.
phrases-command-merge = Mesclar o commit que passou pelos gates. Uma branch protegida exige um mantenedor, e `when green` também.
phrases-command-update = Mesclar a branch de destino no pull request da equipe e rodar os gates de novo.
phrases-command-autopilot = Deixar a correção ou o plano desta conversa publicar sem cartão, ou voltar a perguntar.
phrases-command-hotfix = No gitflow, uma correção para a branch padrão.
phrases-command-promote = No gitflow, abrir o pull request para a próxima branch.
phrases-command-init = Planejar etiquetas, configurações, branches e proteção, para um mantenedor aprovar.
phrases-command-rearm = Retomar o trabalho automático, que três tarefas bloqueadas seguidas pausam.
phrases-command-status = Mostrar como está o trabalho e quanto ele custou.
phrases-command-budget = Mostrar os orçamentos e o seu próprio uso. Com um valor, um mantenedor aumenta um deles, e o trabalho pausado continua.
phrases-command-model = Mostrar o modelo de cada agente, e por quê. Um mantenedor pode indicar outro para a execução desta conversa.
phrases-command-language = Mostrar ou definir o idioma desta conversa, como `pt-BR`. Com `me`, definir o seu.
phrases-command-search = Buscar nos documentos do repositório e nas conversas anteriores.
phrases-command-vote = Dizer se um resultado de busca foi útil.
phrases-command-why = Mostrar os pull requests, histórias, regras e decisões por trás de um arquivo ou pasta.
phrases-command-reflect = Pedir ao psicólogo que veja o que deu errado na última execução aqui.
phrases-command-accept = Tornar uma hipótese do psicólogo uma lição para as próximas execuções.
phrases-command-dismiss = Descartar uma hipótese ou retirar uma lição.
phrases-command-lessons = Listar as lições que os agentes recebem.
phrases-command-learn = Examinar as execuções recentes e propor uma mudança nas instruções de um agente.
phrases-command-profile = Aderir a um perfil privado das suas habilidades, vê-lo ou apagá-lo.
phrases-command-rules = Listar as regras que `approve always` salvou.
phrases-command-revoke = Remover uma regra salva.
phrases-command-env = Mostrar ou mudar onde os comandos rodam. `discard` e `mode` exigem um mantenedor.
phrases-command-runner = Listar os runners deste repositório. Mudá-los exige um mantenedor.
phrases-command-help = Mostrar esta lista.

## The agents' titles

phrases-agent-creative = criativo
phrases-agent-product-owner = product owner
phrases-agent-architect = arquiteto
phrases-agent-infra = líder de infra
phrases-agent-infra-engineer = engenheiro de infra
phrases-agent-dev-lead = líder de desenvolvimento
phrases-agent-developer = desenvolvedor
phrases-agent-qa-lead = líder de QA
phrases-agent-reviewer = revisor
phrases-agent-auditor = revisor de desempenho e segurança
phrases-agent-acceptance-tester = testador de aceitação
phrases-agent-appsec = engenheiro de appsec
phrases-agent-ux-designer = designer de UX
phrases-agent-staff-engineer = engenheiro staff
phrases-agent-setup-engineer = engenheiro de setup
phrases-agent-guide = guia
phrases-agent-psychologist = psicólogo
phrases-agent-anamnesis = agente de anamnese

## People's roles. Someone with write access is a committer, as the developer is an agent.

phrases-role-committer = colaborador
phrases-role-maintainer = mantenedor
phrases-role-owner = dono

## The severity of a threat

phrases-severity-low = baixa
phrases-severity-medium = média
phrases-severity-high = alta

## The state of a repository's environment

phrases-environment-provisioning = provisionando
phrases-environment-running = rodando
phrases-environment-stopped = parado
phrases-environment-failed = falhou
phrases-environment-removed = removido

## What a story may lack

phrases-story-lacks-text = a própria história
phrases-story-lacks-rules = regras
phrases-story-lacks-criteria = critérios de aceitação
phrases-story-lacks-tasks = tarefas

## Why the policy asks for an approval

phrases-policy-unknown-command = Não há sandbox, e o que este comando faz só se sabe quando ele roda.
phrases-policy-no-image = O repositório não indica uma imagem, então uma pessoa decide onde o código roda.
phrases-policy-merge = Só uma pessoa decide o que é mesclado.
phrases-policy-setup = O setup tem acesso à rede, e rodaria em arquivos que ninguém aprovou.
phrases-policy-outside-tool = A ferramenta age fora do sandbox, e o operador não a permitiu para sempre.
phrases-policy-confirm = Todo o trabalho seguinte se apoia nisto, então uma pessoa confirma.
phrases-policy-promote = Uma pessoa decide quais histórias estão prontas.
phrases-policy-persons-branch = A branch é de uma pessoa, então cada push nela passa por aprovação.
phrases-policy-others-commits = Isto traz commits de outra pessoa para uma branch do repositório.
phrases-policy-asked-to-wait = Algo que foi dito aqui pode significar que isto deve esperar, então uma pessoa decide.
phrases-policy-unfinished = O trabalho não passou pelos gates.
phrases-policy-confidential = A issue é confidencial, então o piloto automático não publica a correção.
phrases-policy-viewers-task = Alguém sem acesso de escrita escreveu esta tarefa ou parte dela, então o piloto automático não a publica.
phrases-policy-autopilot-off = O piloto automático está desligado, então uma pessoa decide o que é publicado.
phrases-policy-unasked-round = Este trabalho começou sem que ninguém o pedisse, e altera arquivos que nenhum cartão mostrou.
phrases-policy-adopt-commands = Estes comandos julgariam toda alteração futura, então um mantenedor decide.
phrases-policy-trial-unsandboxed = Não há sandbox, e um agente escreveu estes comandos.
phrases-policy-trial-network = O setup tem acesso à rede, e um agente escreveu os comandos dele.
phrases-policy-overrule = Só um mantenedor pode passar por cima do que pesa contra uma mesclagem.
phrases-policy-discard-environment = Descartar o ambiente de um repositório sempre exige a aprovação de um mantenedor.
phrases-policy-set-up-repository = Mudar a configuração de um repositório sempre exige a aprovação de um mantenedor.
phrases-policy-execute = Isto define um orçamento e o número de desenvolvedores, o que sempre exige um mantenedor.
phrases-policy-instruction = Uma mudança nas instruções de um agente sempre precisa da aprovação de um mantenedor.
phrases-policy-waive-tests = Os testes não podem atestar esta alteração, então só uma pessoa pode aceitá-la.
