### The sentences of templates/comments/spend.j2, translated by a model.

## warning

# The "d" joins the article that $budget begins with: "do orçamento".
spend-warning-with-amounts = ⚠️ **{ $percent }% d{ $budget } foram gastos**: { $spent } de { $limit }.
spend-warning = ⚠️ **{ $percent }% d{ $budget } foram gastos**.
spend-pauses-at-limit = No limite, o trabalho pausa e fica guardado.

## budgets

spend-budget-columns = | Orçamento | Gasto | Limite |
spend-task-budget = Uma tarefa nova pode custar { $amount }.
spend-your-costs = O que você pediu neste repositório custou { $today } hoje, e { $month } neste mês.
spend-you-cost-nothing = Nada do que você pediu neste repositório teve custo neste mês.
spend-how-to-raise = Dias e meses são os de UTC. Um mantenedor aumenta um limite com `/crew budget [task, run, day ou month] USD`.

## people

spend-people-columns = | Pedido por | Hoje | Neste mês | Chamadas ao modelo |
spend-nothing-spent = Nada foi gasto neste repositório neste mês.

## set

spend-budget-set = Defini { $budget } em { $amount }.
spend-run-resumed = A execução que ele tinha pausado continua.
spend-runs-resumed = As { $count } execuções que ele tinha pausado continuam.

## above_the_maximum

spend-above-the-maximum = O operador permite no máximo { $limit } para { $budget }, então não fiz nada.

## the_operators

spend-operators-budget = Foi um orçamento do operador que pausou isto, e só o operador pode aumentá-lo. Depois, `/crew retry` continua.

## no_run

spend-no-run-for-a-budget = Nenhuma execução aqui tem orçamento a mudar. `/crew fix budget=USD` inicia uma com orçamento próprio.

## only_lower

spend-raising-takes-maintainer = Só um mantenedor pode elevar um orçamento acima de { $usual }, então não fiz nada.

## bad_option

spend-bad-option = Não entendi uma opção, então não fiz nada. As formas são `budget=2.50`, `model=PROVEDOR/NOME` e `base=BRANCH`.

## models

spend-model-columns = | Agente | Modelo | Entrada e saída, por milhão de tokens | Por quê |
spend-all-agents = Todos
spend-all-other-agents = Todos os outros
spend-model-unusable = ⚠️ { $model } não está habilitado, ou não pode ser usado
spend-chosen-for-run = escolhido para esta execução
spend-installation-default = o padrão da instalação
spend-set-by-repository = { $setting } em `.crew/config.toml`
spend-set-by-operator = { $setting } nas configurações do operador
spend-fallback = Em uma indisponibilidade, { $fallback } assume.
spend-enabled-models = Os modelos disponíveis

## model_chosen

spend-model-chosen = A execução daqui usa { $model } a partir do próximo passo.
spend-retry-with-model = `/crew retry` continua com ele.

## model_refused

spend-model-refused = Não fiz nada.

## no_run_for_a_model

spend-no-run-for-a-model = Nenhuma execução aqui tem modelo a mudar. { $command } inicia uma com ele, e `model` em `.crew/config.toml` define o do repositório.
