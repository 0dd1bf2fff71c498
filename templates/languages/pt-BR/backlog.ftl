### The sentences of templates/comments/backlog.j2, translated by a model.

backlog-acceptance-criteria = **Critérios de aceitação**
backlog-rules = **Regras**
backlog-task-module = Módulo { $module }, para a história #{ $story }.
backlog-starts-after = Começa depois de { $tasks }.
backlog-infrastructure = O líder de infra pede isto, depois que todas as tarefas forem mescladas:
backlog-foundation = O resumo, as regras, a arquitetura e as decisões vão para { $folder }.
backlog-foundation-scaffold = Com eles vêm a estrutura inicial e o `.crew/config.toml`, então **nenhuma tarefa começa até isto ser mesclado**.
backlog-documents-outdated = Surgiram decisões ou modelos de ameaças desde que { $folder } foi escrito.
backlog-story-of-epic = História { $story } em “{ $epic }” do plano em #{ $plan }.
backlog-story-of-plan = História { $story } do plano em #{ $plan }.
backlog-task-of-plan = Tarefa { $task } do plano em #{ $plan }.
backlog-part-of-plan = Parte do plano em #{ $plan }.
backlog-edit-or-close = Edite isto para mudar o que será construído, ou feche para descartar.
backlog-close-to-do-without = Feche isto para dispensar.

backlog-epic = Um único { $pull } entrega estas tarefas, quando elas funcionarem juntas e as histórias tiverem sido testadas no produto em execução:
backlog-close-to-drop-the-epic = Fechar isto descarta todas elas, construídas ou não.
