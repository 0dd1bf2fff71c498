### The sentences of templates/gates.j2, translated by a model.

## no_change

gates-no-change = O desenvolvedor deu a tarefa por concluída, mas nenhum arquivo mudou.
gates-merged-with-no-conflict = A branch de destino tinha avançado. Foi mesclada sem conflito, e nada mais foi alterado.

## no_files

gates-no-migrations = Nenhuma migração SQL mudou.
gates-no-files = Nenhum arquivo que ele examina mudou.

## no_behaviour

gates-no-behaviour = A alteração traz documentos, estrutura inicial ou infraestrutura de um plano, o que nenhum teste demonstra.

## as_given

gates-as-given = São arquivos do próprio plano, cobertos pela aprovação dele.

## trials

gates-trials-worked = Das instruções de execução, estas foram testadas no sandbox e funcionaram:
gates-nothing-else-tried = Nada mais foi testado.
gates-nothing-tried = Nenhuma das instruções de execução foi testada.

## queued

gates-queued = Não é repetido no commit de uma fila de merge.

## right_branch

gates-route-work = É trabalho para `{ $target }`.
gates-route-promotion = É uma promoção para `{ $target }`.
gates-route-hotfix = É um hotfix para `{ $target }`.
gates-route-merge-back = É um merge de volta em `{ $target }`.

## wrong_branch

gates-wrong-branch = No gitflow, isto não pode ir para `{ $target }`. O trabalho vai para `dev`, e de lá para `qa` e `{ $default_branch }`; só uma branch `hotfix/` vai direto para `{ $default_branch }`. Mude o destino e escreva `/crew review`.

## markers

gates-conflict-markers =
    { $count ->
        [1] { $paths } ainda tem marcadores de conflito.
       *[other] { $paths } ainda têm marcadores de conflito.
    }

## approval

gates-commit-approved = { $login } aprovou este commit.
gates-waiting-for-approval = Aguardando uma revisão com aprovação de alguém que não tenha pedido este trabalho.

## skipped

gates-skipped = Não rodou, pois foi pulado.

## objection_stands

gates-objection-stands = A objeção de uma revisão anterior continua valendo, pois nenhum modelo leu este commit. `/crew review` pede essa leitura.

## unasked

gates-unasked = Não rodou: um modelo só lê esta alteração quando alguém com acesso de escrita pede, com `/crew review`.

## no_model

gates-no-model = A revisão não rodou, pois nenhum modelo está configurado.

## no_test_command

gates-no-test-command = Nenhum comando de teste foi encontrado.
gates-give-or-set-test = Informe um com `--test`, ou defina `test` em `.crew/config.toml`.
gates-set-test = Defina `test` em `.crew/config.toml`.

## needs_tests

gates-needs-tests = Não rodou, pois os testes precisam passar antes.

## needs_dependencies

gates-needs-dependencies = Não rodou, pois as dependências precisam ser instaladas antes.

## not_installed

gates-linter-not-installed = Não rodou, pois o linter do repositório não está instalado onde os comandos rodam. Se cabia ao `setup` instalá-lo, a saída dele no log da execução diz por que não o fez.
gates-not-installed = Não rodou, pois { $gate } não está instalado onde os comandos rodam.

## missing

gates-program-missing = `{ $gate }` não pôde rodar: o programa não está instalado onde os comandos rodam (código de saída 127).
gates-install-gate-in-image = Instale-o na imagem ou com `setup`, ou defina `mode = "off"` em `[gates.{ $gate }]`.
gates-install-gate-on-path = Instale-o no `PATH` ou com `setup`, ou defina `mode = "off"` em `[gates.{ $gate }]`.

## crashed

gates-crashed-timed-out =
    { $seconds ->
        [1] `{ $gate }` não deu veredito: ele
            excedeu o tempo após { $seconds } segundo.
       *[other] `{ $gate }` não deu veredito: ele
            excedeu o tempo após { $seconds } segundos.
    }
gates-crashed-out-of-memory =
    `{ $gate }` não deu veredito: ele
    ficou sem memória.
gates-crashed-out-of-disk-space =
    `{ $gate }` não deu veredito: ele
    encheu o disco.
gates-crashed-too-many-processes =
    `{ $gate }` não deu veredito: ele
    iniciou processos demais.
gates-crashed-exit-code =
    `{ $gate }` não deu veredito: ele
    falhou com o código de saída { $code }.

## malformed

gates-malformed = `{ $gate }` não deu veredito, pois a saída não é SARIF válido: { $error }.

## too_many_files

gates-too-many-files =
    { $count ->
        [1] `{ $gate }` não pôde rodar: os nomes de { $count } arquivo não cabem em um comando. Divida a alteração.
       *[other] `{ $gate }` não pôde rodar: os nomes de { $count } arquivos não cabem em um comando. Divida a alteração.
    }

## denied

gates-denied = `{ $gate }` não teve permissão para rodar.

## denial

gates-denied-by = { $login } não aprovou.

## command_failed

gates-script-failed = O comando dele falhou com o código de saída { $code }.
gates-command-failed = `{ $command }` falhou com o código de saída { $code }.

## clean

gates-no-secrets-in-commits =
    { $count ->
        [1] Nenhum segredo em { $count } commit.
       *[other] Nenhum segredo em { $count } commits.
    }
gates-no-secrets = Nenhum segredo na alteração.
gates-no-destructive-statements = Nenhuma instrução destrói dados.
gates-no-new-findings = Nenhum achado novo.
gates-script-passed = O comando dele passou.
gates-command-passed = `{ $command }` passou.

## found

gates-secrets-found =
    { $count ->
        [1] A alteração contém o que parece ser um segredo.
       *[other] A alteração contém o que parece ser { $count } segredos.
    }
gates-new-findings =
    { $count ->
        [1] { $count } achado novo.
       *[other] { $count } achados novos.
    }

## rest

gates-findings-allowed =
    { $count ->
        [1] As configurações permitem { $count } achado.
       *[other] As configurações permitem { $count } achados.
    }
gates-findings-inherited =
    { $count ->
        [1] { $count } achado que a base também tem não conta.
       *[other] { $count } achados que a base também tem não contam.
    }
gates-shallow-clone = O clone é raso, então nem todos os commits da alteração foram examinados: baixe o histórico inteiro.

## no_tests

gates-no-tests = `{ $command }` não rodou nenhum teste, e zero testes não é aprovação.

## ending

gates-ended-timed-out = excedeu o tempo
gates-ended-out-of-memory = ficou sem memória
gates-ended-out-of-disk-space = encheu o disco
gates-ended-too-many-processes = iniciou processos demais
gates-ended-with-exit-code = falhou com o código de saída { $code }

## tests_failed

gates-tests-failed-or-more =
    { $count ->
        [1] { $count } teste ou mais com falha: { $tests }.
       *[other] { $count } testes ou mais com falha: { $tests }.
    }
gates-tests-failed =
    { $count ->
        [1] { $count } teste com falha: { $tests }.
       *[other] { $count } testes com falha: { $tests }.
    }
gates-base-fails-too = Também falha sem a alteração, de um modo que não permite comparar teste a teste.
gates-failures-inherited =
    { $count ->
        [1] Fora da conta: { $count } falha que a base também tem.
       *[other] Fora da conta: { $count } falhas que a base também tem.
    }

## no_new_failures

gates-no-new-failures =
    Nenhuma falha nova em { $tests ->
        [1] { $tests } teste
       *[other] { $tests } testes
    }. Fora da conta: { $inherited ->
        [1] { $inherited } falha
       *[other] { $inherited } falhas
    } que a base também tem.
gates-further-steps-not-run = Se `{ $command }` tem etapas depois do executor que falhou, elas não rodaram.

## inherited_failure

gates-inherited-failure = `{ $test }` também falha sem a alteração.

## no_report

gates-no-report = `{ $command }` terminou com 0, mas o executor não relatou todos os testes. Algo o encerrou antes da hora, ou o impediu de começar.
gates-report-expected = Ele precisa gravar um relatório em `{ $paths }`, como diz `test_report`.

## silent_runner

gates-silent-runner = O executor não gravou relatório, nem na base, então nada mostra que algum teste rodou. Indique o relatório com `test_report` em `.crew/config.toml`.

## build_failed

gates-build-failed = A compilação { $how_it_ended }, então nenhum teste rodou.

## install_failed

gates-install-failed = Não foi possível instalar as dependências que a alteração indica: `setup` { $how_it_ended }.

## no_runner

gates-test-runner-missing = `{ $command }` não pôde começar, pois `{ $program }` não está instalado onde os comandos rodam. Isso é um problema do ambiente, e não da alteração.
gates-install-runner-in-image = Instale-o na imagem ou com `setup`, ou defina outro `test` em `.crew/config.toml`.
gates-install-runner-on-path = Instale-o no `PATH` ou com `setup`, ou defina outro `test` em `.crew/config.toml`.

## incomplete_checkout

gates-incomplete-checkout = Os testes falham com e sem a alteração, em um checkout ao qual falta `{ $path }`. Isso não é culpa da alteração.

## tests_missing

gates-tests-missing = Nenhum teste falhou, mas alguns que rodaram na base não rodaram, e o diff não mostra por quê.

## bases_way_fails

gates-bases-way-fails = A alteração muda o modo de rodar os testes, e eles só passam desse modo: com { $paths } como na base, não passam.

## decision

gates-decision-accepted = { $login } aceitou isso.
gates-decision-by-review = Se isso é intencional, `/crew review` permite que uma pessoa o aceite.
gates-decision-needs-person = Só uma pessoa pode aceitar isso.

## lost_test

gates-test-has-fewer-cases = `{ $test }` roda com menos casos do que na base.
gates-test-now-skipped = `{ $test }` rodou na base, e agora é pulado.
gates-test-deleted = `{ $test }` rodou na base, e foi removido.
gates-test-did-not-run = `{ $test }` rodou na base, e não rodou na alteração.

## ignored_file

gates-ignored-file = O git ignora este arquivo novo, então ele não está no commit, e a alteração pode precisar dele.

## tests_passed

gates-tests-passed-with-count =
    { $count ->
        [1] `{ $command }` passou ({ $count } teste) em um checkout limpo.
       *[other] `{ $command }` passou ({ $count } testes) em um checkout limpo.
    }
gates-tests-passed = `{ $command }` passou em um checkout limpo.

## projects_passed

gates-projects-passed = Passou em um checkout novo: { $suites }.
gates-projects-untouched = Não rodaram, pois a alteração não os afeta: { $projects }.

## unread

gates-only-exit-code = Só o código de saída diz isso. Para que cada teste seja conferido, imprima TAP, ou indique um relatório com `test_report` em `.crew/config.toml`.

## suites

gates-suite-unchanged = (sem mudanças desde que passou)
gates-suite-test-count =
    { $count ->
        [1] ({ $count } teste)
       *[other] ({ $count } testes)
    }

## tests_flaky

gates-tests-flaky = Instável: { $commands } falhou, e depois passou em outro checkout novo.

## untested_project

gates-untested-project = Nenhum comando de teste cobre este arquivo, então não se sabe de nada que tenha testado sua mudança.

## flaky_test

gates-flaky-test = `{ $test }` falhou uma vez e depois passou, com os mesmos arquivos.

## format_failed

gates-format-failed = O formatador `{ $command }` falhou, então a alteração pode não estar formatada.

## steers_tests

gates-steers-tests-and-passes = Isto muda o modo de rodar os testes. Eles também passam do modo da base.
gates-steers-tests = Isto muda o modo de rodar os testes.

## proved

gates-proved =
    { $count ->
        [1] { $count } teste falha sem a alteração e passa com ela, três vezes de cada lado: { $tests }.
       *[other] { $count } testes falham sem a alteração e passam com ela, três vezes de cada lado: { $tests }.
    }

## mended

gates-mended = Nenhum teste novo mostra a alteração, mas o que falhava antes agora passa: { $tests }.

## new_code

gates-new-code-in-tests = Os testes usam código que a base não tem, então não podem ser rodados nela ({ $tests }).
gates-new-code = Os testes usam código que a base não tem, então não podem ser rodados nela.

## weak

gates-weak-names-no-tests = Evidência fraca: o comando de teste falha sem a alteração, mas não nomeia os testes, então pode ter falhado só na compilação. Para uma prova, imprima TAP, ou indique um relatório com `test_report` em `.crew/config.toml`.
gates-weak-not-installed = Evidência fraca: não foi possível testar o código antigo com as dependências da alteração, pois `setup` o compila e precisa de rede. Mova essa parte para `build` em `.crew/config.toml`.
gates-weak-ended-early = Evidência fraca: sem a alteração, o comando de teste { $how_it_ended }, antes que algum teste relatasse uma falha.

## vacuous

gates-vacuous = Nada ficou provado: os testes, como estão agora, também passam sem a alteração.

## untested

gates-untested = Nada ficou provado: nenhum teste mudou, e nenhum que falhava antes passa agora.

## unsteady

gates-unsteady = Nada ficou provado: { $tests } não falhou sem a alteração e passou com ela em cada uma das três vezes.

## not_tried

gates-not-tried = Nada ficou provado: os testes novos e alterados são pulados, ou não são rodados pelo comando de teste ({ $tests }).

## only_tests

gates-only-tests = Só os testes mudaram, então não há código a provar.

## only_data

gates-only-data = Nenhum código mudou, só dados ou configurações, então não há o que provar.

## only_comments

gates-only-comments = Só comentários mudaram, então não há o que provar.

## only_documents

gates-only-documents = Nem o código nem os testes mudaram.

## excused

gates-excused = { $summary } O revisor explica por que nenhum teste pode falhar antes: { $excuse }

## idle_test

gates-idle-test = `{ $test }` passa sem a alteração, então não prova nada sobre ela.

## approved

gates-qa-lead-approved = O líder de QA aprovou.
gates-reviewer-approved = O revisor aprovou.
gates-delegate-did-not-finish = O { $agent } não terminou.

## changes_requested

gates-qa-lead-asks-for-changes = O líder de QA pede alterações.
gates-reviewer-asks-for-changes = O revisor pede alterações.

## dispensed_small

gates-dispensed-small = A alteração é pequena e não toca em nada que afete desempenho ou segurança.

## dispensed_no_concern

gates-dispensed-no-concern = Nem as linhas alteradas nem o líder de QA levantam dúvidas sobre desempenho ou segurança.

## account

gates-finding-optional = (opcional)

## remark

gates-secret-in-commit = Isto parece um segredo: { $secret }, no commit { $commit }.
gates-secret = Isto parece um segredo: { $secret }.
gates-revoke-secret = Revogue-o e tire-o do histórico da branch.

## new_dependencies

gates-new-dependencies = A alteração toca em { $paths }, então os testes podem precisar de dependências diferentes das da base.

## check

gates-check-running = Em execução
gates-check-unfinished = O trabalho está inacabado e não passou por estes gates
gates-check-could-not-run = Não pôde rodar: { $reason }
gates-check-security-concerns =
    { $count ->
        [1] Aviso: a revisão tem { $count } achado sobre segurança. As varreduras passaram
       *[other] Aviso: a revisão tem { $count } achados sobre segurança. As varreduras passaram
    }
gates-outcome-passed = Passou
gates-outcome-warned = Avisos
gates-outcome-error = Não pôde rodar
gates-outcome-not-run = Não rodou
gates-check-no-gate-applies = Nenhum gate se aplica
gates-check-covers-only-secrets = Cobre apenas segredos, e não falhas no código
gates-unnoticed = Não há sinal de que algo foi testado: `{ $command }` não nomeia testes, e passa também com texto sem sentido em { $paths }. Defina `test` em `.crew/config.toml` com um comando que execute esse código.
gates-partly-untested = Nenhuma suíte cobre esta parte da mudança: { $paths }.

## A plan's epic

gates-one-by-one =
    { $count ->
        [1] O único commit que o exigia passou.
       *[other] Cada um dos { $count } commits que o exigiam passou.
    }
gates-first-warning = Porém: { $warning }
gates-no-criteria = Este trabalho não conclui nenhuma história.
gates-criteria =
    { $holding ->
        [0] Não se viu nenhum dos { $all } ser atendido.
       *[other] { $holding } de { $all } são atendidos, cada um com um teste de ponta a ponta que passou neste commit.
    }
gates-criterion-failed = { $id } falhou quando o produto foi usado.
gates-criterion-unproved = { $id } foi dado como atendido, mas o teste indicado não foi visto passar neste commit, ou falta a sua captura de tela.
gates-criterion-no-browser = { $id } não foi testado, porque o sandbox não tem um navegador que inicie. Teste você; os próximos épicos precisam do Chromium lá.
gates-criterion-not-tried = { $id } não pôde ser testado.
gates-not-only-tests = O testador de aceitação só pode alterar testes e capturas de tela, e alterou { $paths }.

gates-new-tests-in-no-test-file = Nada está provado: o relatório tem testes novos, mas não se sabe de nenhum arquivo alterado que contenha testes, então eles não puderam rodar no código antigo. `paths` em `[gates.proof]` indica esses arquivos.

gates-some-with-new-code = Em { $count } deles nada pôde ser provado, pois os testes usam código que não existia antes.
