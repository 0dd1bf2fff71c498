### The sentences of templates/comments/epic.j2.

epic-test = Teste: { $test } em { $path }
epic-screenshot = Captura de tela
epic-changed-since-the-walk = O código mudou desde que o testador o usou. Os seus testes rodaram de novo.
epic-then = Depois: **{ $title }**
epic-criteria-that-hold = Aceitação: { $holding } de { $all } critérios são atendidos
epic-part-of-plan = Isto entrega um épico do plano em #{ $plan }. Cada commit passou pelas verificações em cima dos anteriores.
epic-how-to-run = Como rodar
epic-criteria = Critérios de aceitação
epic-for-the-job = Para **{ $title }** (#{ $issue }):
