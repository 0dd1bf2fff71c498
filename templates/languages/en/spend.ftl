### The sentences of templates/comments/spend.j2.

## warning

spend-warning-with-amounts = ⚠️ **{ $percent }% of { $budget } is spent**: { $spent } of { $limit }.
spend-warning = ⚠️ **{ $percent }% of { $budget } is spent**.
spend-pauses-at-limit = At the limit, the work pauses and is kept.

## budgets

spend-budget-columns = | Budget | Spent | Limit |
spend-task-budget = A new task may cost { $amount }.
spend-your-costs = What you asked for in this repository cost { $today } today, and { $month } this month.
spend-you-cost-nothing = Nothing that you asked for in this repository has cost anything this month.
spend-how-to-raise = Days and months are those of UTC. A maintainer raises a limit with `/crew budget [task, run, day or month] USD`.

## people

spend-people-columns = | Asked by | Today | This month | Model calls |
spend-nothing-spent = Nothing has been spent in this repository this month.

## set

spend-budget-set = I have set { $budget } to { $amount }.
spend-run-resumed = The run that it had paused goes on.
spend-runs-resumed = The { $count } runs that it had paused go on.

## above_the_maximum

spend-above-the-maximum = The operator allows at most { $limit } for { $budget }, so I did nothing.

## the_operators

spend-operators-budget = It is a budget of the operator's that has paused this, and only the operator can raise that. Then `/crew retry` goes on.

## no_run

spend-no-run-for-a-budget = No run here has a budget to change. `/crew fix budget=USD` starts one with its own.

## only_lower

spend-raising-takes-maintainer = Raising a budget above { $usual } takes a maintainer, so I did nothing.

## bad_option

spend-bad-option = I couldn't read an option, so I did nothing. Their forms are `budget=2.50`, `model=PROVIDER/NAME` and `base=BRANCH`.

## models

spend-model-columns = | Agent | Model | In and out, a million tokens | Why |
spend-all-agents = All
spend-all-other-agents = All others
spend-model-unusable = ⚠️ { $model } is not enabled, or cannot be used
spend-chosen-for-run = chosen for this run
spend-installation-default = the installation's default
spend-set-by-repository = { $setting } in `.crew/config.toml`
spend-set-by-operator = { $setting } in the operator's settings
spend-fallback = In an outage, { $fallback } takes over.
spend-enabled-models = The models to choose from

## model_chosen

spend-model-chosen = The run here uses { $model } from its next step.
spend-retry-with-model = `/crew retry` goes on with it.

## model_refused

spend-model-refused = I did nothing.

## no_run_for_a_model

spend-no-run-for-a-model = No run here has a model to change. { $command } starts one with it, and `model` in `.crew/config.toml` sets the repository's.
