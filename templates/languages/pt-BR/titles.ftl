### The sentences of templates/titles.j2, translated by a model.

## job

titles-scaffold-and-documents = Adiciona a estrutura inicial e os documentos do plano
titles-documents = Adiciona os documentos do plano
titles-infrastructure = Adiciona o necessário para executar e testar o projeto
titles-update-documents = Atualiza os documentos do plano

## round

titles-merge-base = Mescla { $base }
titles-requested-changes = Faz as alterações pedidas
titles-mend-checks = Corrige as verificações que falham

## instruction

titles-instruction = Adicionar uma instrução para o { $agent }

titles-acceptance-again = Testa as histórias de novo
titles-acceptance = Testa as histórias de ponta a ponta
titles-repair = Faz “{ $story }” funcionar
titles-repair-detail = O testador de aceitação usou o produto, e estes critérios não são atendidos. Faça com que sejam.
titles-repair-seen = O testador viu: { $seen }
titles-usual-infrastructure = Instruções no README para instalar, iniciar e testar o produto, e um pipeline de CI que rode os testes.
