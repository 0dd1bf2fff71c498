### The sentences of templates/comments/environment.j2, translated by a model.

## limits

environment-public-hosts = hosts públicos
environment-no-host = nenhum host
environment-network-for-every-command = **Rede:** todo comando pode acessar { $hosts }, pelo proxy do bot.
environment-network-for-setup = **Rede:** nenhuma, mas o `setup` pode acessar { $hosts }, pelo proxy do bot.
environment-services = **Serviços:** { $services }, iniciados do zero para cada sandbox.
environment-resources = **Recursos:** { $cpus }, { $memory_mib } MiB de memória e { $processes } processos para cada sandbox.
environment-resources-unlimited = **Recursos:** sem limite, pois isso exige uma imagem.

## show

environment-title = O ambiente deste repositório
environment-mode-host = **Modo:** `{ $mode }`, na própria máquina do bot.
environment-mode-container = **Modo:** `{ $mode }`, pelo broker.
environment-mode-mounted = **Modo:** `{ $mode }`, pelo broker, na pasta do operador.
environment-mode-runner = **Modo:** `{ $mode }`, em um runner.
environment-mode-no-longer-offered = ⚠️ Esta instalação não o oferece mais: ele precisa de { $needs }.
environment-image-built = **Imagem:** construída a partir de { $dockerfile }.
environment-image-from-settings = **Imagem:** { $image }, de `.crew/config.toml`.
environment-image-from-devcontainer = **Imagem:** { $image }, de { $file }.
environment-image-from-operator = **Imagem:** { $image }, o padrão do operador.
environment-image-approved = **Imagem:** { $image }, proposta em um cartão e aprovada por { $login }.
environment-image-on-autopilot = **Imagem:** { $image }, proposta, e aceita no piloto automático.
environment-no-image = **Imagem:** nenhuma. Os comandos usam as ferramentas da máquina, sob o bubblewrap.
environment-state-columns = | Registrado | Observado agora |
environment-not-provisioned = Ainda não provisionado
environment-state-set-by = { $state } por { $login }
environment-containers-running =
    { $count ->
        [1] { $count } contêiner em execução
       *[other] { $count } contêineres em execução
    }
environment-containers-not-running = { $count } fora de execução
environment-setup-results-kept =
    { $count ->
        [1] { $count } resultado de `setup` em cache
       *[other] { $count } resultados de `setup` em cache
    }
environment-check-failed = ⚠️ Não foi possível verificar.
environment-unchecked-no-runner = Não verificado, pois nenhum runner está online
environment-unchecked-no-record = Não verificado, pois nada está registrado
environment-stopped-hint = As execuções esperam até alguém escrever `/crew env start`.
environment-running-hint = Cada execução tem os seus próprios sandboxes enquanto trabalha. `/crew env stop` as segura, e `/crew env discard` recomeça do zero.
environment-unprovisioned-hint = A próxima execução o provisiona, assim como `/crew env start`.
environment-how-to-convert = Um mantenedor pode convertê-lo com `/crew env mode MODO`, para { $modes }.

## done

environment-started-in-image-on-runner-with-setup = ✅ **O ambiente está rodando** em { $image } no runner { $runner }, com as dependências instaladas.
environment-started-in-image-on-runner = ✅ **O ambiente está rodando** em { $image } no runner { $runner }.
environment-started-in-image-with-setup = ✅ **O ambiente está rodando** em { $image }, com as dependências instaladas.
environment-started-in-image = ✅ **O ambiente está rodando** em { $image }.
environment-started-on-runner-with-setup = ✅ **O ambiente está rodando** no runner { $runner }, com as dependências instaladas.
environment-started-on-runner = ✅ **O ambiente está rodando** no runner { $runner }.
environment-started-with-setup = ✅ **O ambiente está rodando**, com as dependências instaladas.
environment-started = ✅ **O ambiente está rodando**.
environment-waiting-runs-go-on = As execuções que esperavam por ele continuam.
environment-stopped = ⏹️ **O ambiente está parado.** As execuções guardam o seu trabalho e esperam até alguém escrever `/crew env start`.
environment-discarded = 🗑️ **O ambiente foi descartado.** A próxima execução o monta de novo.
environment-converted = ✅ **O modo deste repositório agora é `{ $mode }`.** As regras salvas e o trabalho de todas as execuções são mantidos.
environment-runners-hint = `/crew runner` lista os runners.

## no_such_mode

environment-mode-not-offered = Esta instalação não oferece `{ $mode }`: o operador teria de acrescentar { $needs } ao `forgecrew.toml`.
environment-no-such-mode = Não existe o modo { $mode }.
environment-offered-modes = Ela oferece { $modes }.

## same_mode

environment-same-mode = O modo deste repositório já é `{ $mode }`, então não fiz nada.

## at_work

environment-at-work = Não converti, pois há um agente trabalhando aqui, na execução `{ $run }`. Espere por ela, ou pare-a na conversa dela.

## no_runners

environment-no-runners = Esta instalação não aceita runners. O operador teria de acrescentar uma tabela `[runners]` ao `forgecrew.toml`.

## runners

environment-runner-columns = | Runner | Id | Estado | Oferece | Pareado por |
environment-runner-online = online
environment-runner-offline = offline
environment-paired-by-job = um job de CI, para a execução `{ $run }`
environment-has-no-runner = Este repositório não tem runner.
environment-how-to-add-runner = Para adicionar um, inicie `forgecrew runner --server URL` na máquina dele, e ele mostra o que escrever aqui.

## mode_hint

environment-mode-hint = Os comandos só rodam em runners depois de `/crew env mode runner`.

## granted

environment-runner-granted = ✅ O runner { $runner } (`{ $id }`; { $offers }) agora atende este repositório, enquanto { $login } for mantenedor aqui. Ele recebe o código, e o que diz sobre os testes é aceito; se a máquina não for sua, escreva `/crew runner remove { $id }`.

## withdrawn

environment-runner-withdrawn = O runner { $runner } não atende mais este repositório.

## for_another

environment-runner-for-another-repository = Esse runner é destinado a outro repositório. Para pareá-lo aqui, inicie-o com { $option }.

## no_such_code

environment-no-such-code = Nenhum runner está esperando com esse código. Um código vale uma vez, por dez minutos; o terminal do runner mostra o atual.

## no_such_runner

environment-several-runners = Vários runners têm esse nome, então informe o id de um: { $ids }.
environment-runner-not-yours = Você não pareou nenhum runner { $runner }. Só quem pareou um runner pode lhe dar outro repositório.
environment-no-such-runner = Nenhum runner { $runner } atende este repositório. `/crew runner` lista todos.
