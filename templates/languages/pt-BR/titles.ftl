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
