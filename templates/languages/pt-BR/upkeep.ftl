### The sentences of templates/comments/upkeep.j2, translated by a model.

## not_merged

upkeep-not-merged = Nada foi mesclado.
upkeep-merge-it-there = Escreva `/crew merge` em { $pulls }, onde aparecem o commit e as verificações.
upkeep-not-merged-no-pull = `/crew merge` funciona em um { $pull }.
upkeep-not-merged-draft = Isto ainda é um rascunho.
upkeep-not-merged-conflict = Isto conflita com { $target }. Resolva isso antes; em uma branch que não seja permanente, `/crew fix` resolve.
upkeep-not-merged-rewritten = { $target } foi reescrita, e isto traria de volta commits que ela descartou. Faça o rebase desta branch sem eles.
upkeep-not-merged-keeps-moving = { $target } avançou a cada vez que os gates julgaram o resultado. Peça de novo quando ela estiver parada, ou use uma fila de merge.
upkeep-not-merged-objected-to = O que { $login } escreveu pode ser uma objeção. Se isso está resolvido, peça de novo.
upkeep-not-merged-busy = A equipe ainda trabalha aqui. Peça de novo quando ela terminar.
upkeep-not-merged-gates-not-passed = Os gates não aprovaram `{ $commit }`, que é o último commit aqui. `/crew review` os executa.
upkeep-not-merged-gates-running = Os gates não aprovaram `{ $commit }`, que é o último commit aqui. Peça de novo quando eles terminarem.
upkeep-not-merged-unapproved = Este repositório exige uma revisão com aprovação de `{ $commit }` por alguém que não pediu o trabalho.
upkeep-not-merged-wrong-branch = No gitflow, isto não pode ir para { $target }.
upkeep-not-merged-needs-merge-commit = Entre duas branches permanentes, só um commit de merge mantém os históricos juntos.
upkeep-not-merged-moved = O { $pull } mudou desde o pedido, que era para mesclar `{ $commit }` em { $target }.
upkeep-not-merged-not-allowed = As regras de { $target } não deixam { $login } fazer o merge.

## merged

upkeep-queued = ⏳ **`{ $commit }` está na fila** de { $target }, a pedido de { $login }.
upkeep-merged = ✅ **Mesclei `{ $commit }`** em { $target }, a pedido de { $login }.
upkeep-merged-but-still-open = A forja foi interrompida depois de avançar a branch e ainda mostra isto como aberto. Feche-o.

## hindrance

upkeep-hindrance-failing-check = A verificação { $check } não passou.
upkeep-hindrance-pending-check = A verificação { $check } não terminou.
upkeep-hindrance-changes-requested = { $login } pediu alterações e não aprovou depois disso.
upkeep-hindrance-review-not-run = Nenhum modelo revisou este commit. `/crew review` pede essa revisão.
upkeep-hindrance-held = Isto está em espera.
upkeep-hindrance-issue-held = A issue correspondente, #{ $issue }, está em espera.
upkeep-hindrance-stacked-on-pulls = Está empilhado sobre trabalho ainda aberto, { $pulls }.
upkeep-hindrance-stacked = Está empilhado sobre trabalho ainda aberto.
upkeep-hindrance-stack-unchecked = Tudo isso iria junto para { $target }, sem verificação.

## hindered

upkeep-hindered = Nada foi mesclado, pois isto surgiu depois do pedido:
upkeep-ask-again = `/crew merge` pede de novo.

## judging_the_result

upkeep-judging-the-result = ⏳ { $target } avançou depois que os gates rodaram, então eles julgam primeiro o que resultaria desta mesclagem.

## result_fails

upkeep-result-fails = Nada foi mesclado. `{ $commit }` passou pelos gates, mas não junto com o que { $target } recebeu desde então:
upkeep-how-to-mend-result = Mescle { $target } nesta branch e corrija isso nela.

## not_gitflow

upkeep-not-gitflow = Isso exige `branch_policy = "gitflow"` em `.crew/config.toml`. Depois, `/crew init` cria as branches.

## no_such_stage

upkeep-no-such-stage = O trabalho é promovido para { $branches }.

## hotfix_on_a_pull

upkeep-hotfix-on-a-pull = Um hotfix começa em uma issue. `/crew fix` funciona neste { $pull }.

## proposed

upkeep-pull-promotes = { $sign }{ $number } promove { $source } para { $target }.
upkeep-pull-merges-back = { $sign }{ $number } mescla { $source } de volta em { $target }.
upkeep-nothing-to-promote = { $target } já tem tudo o que { $source } tem, então não há o que promover.
upkeep-nothing-to-merge-back = { $target } já tem tudo o que { $source } tem, então não há o que mesclar de volta.

## proposal

upkeep-this-promotes = Isto promove { $source } para { $target }, a pedido de { $login }.
upkeep-this-merges-back = Isto mescla { $source } de volta em { $target }, a pedido de { $login }.
upkeep-use-a-merge-commit = Use um **commit de merge**, como faz `/crew merge`: um squash ou um rebase separaria os históricos das duas branches.

## squashed

upkeep-squashed = ⚠️ Isto não foi mesclado com um commit de merge, então { $target } não tem o histórico de { $source }, e o próximo { $pull } entre elas mostrará estas alterações de novo. Mescle esse com `/crew merge`.

## step

upkeep-step-repository = Criar o repositório privado { $repository }
upkeep-step-first-commit = Iniciar { $default_branch } com um commit sem arquivos
upkeep-step-labels = Adicionar as etiquetas { $labels }
upkeep-step-branch = Criar a branch { $branch } a partir de { $default_branch }
upkeep-step-protection = Proteger { $branch }, para que só mude por { $pull }
upkeep-step-branch-with-files = Criar a branch { $branch } com { $files }
upkeep-step-pull-with-files = Abrir um { $pull } com { $files }

## plan

upkeep-branch-policy = Com a política de branches `{ $policy }`:
upkeep-protection-stays = A proteção que já existe fica como está.

## adopted

upkeep-do-the-rest-by-hand = Faça o resto à mão, ou dê a permissão ao bot e rode `init` de novo.

## nothing_to_adopt

upkeep-nothing-to-adopt = Este repositório já está configurado, então não há nada a fazer.

## cannot_adopt

upkeep-cannot-adopt = Nada foi planejado.

## other_policy

upkeep-other-policy = `.crew/config.toml` indica outra `branch_policy`. Mude-a lá e rode `init` de novo.

## init_pull

upkeep-init-pull = Os arquivos que `init` planejou, aprovados por { $login }. A equipe lê as configurações desta branch depois do merge.

## waiting_for_checks

upkeep-waiting-for-checks = ⏳ Vou mesclar `{ $commit }` quando as verificações passarem. Um novo push, ou `/crew stop`, cancela isso.
upkeep-not-merged-still-reading = Continuo lendo um comentário que pode ser uma objeção. Peça de novo quando eu tiver tratado dele.
