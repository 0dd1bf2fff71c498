### The sentences of templates/comments/commands.j2.

commands-search-began = Os arquivos deste repositório não dizem como ele é testado, então o engenheiro de setup está lendo o CI e experimentando comandos. Um cartão mostrará o que ele encontrar.
commands-trial = O engenheiro de setup procura os comandos que testam este repositório e quer experimentar estes no sandbox:
commands-trial-unsandboxed = O engenheiro de setup procura os comandos que testam este repositório e quer experimentar estes **fora de qualquer sandbox**:
commands-trial-has-network = O `setup` roda **com acesso à rede**. Aprovar também dá a rede ao `setup` das próximas tentativas dele nesta execução. Ele lê o repositório e os comentários da equipe, e nada do que outros escreveram.
commands-offer = O engenheiro de setup encontrou estes comandos, escritos como ficariam em `.crew/config.toml`:
commands-tests-pass = Em um checkout novo de { $base }, { $count ->
    [1] { $count } teste passa.
   *[other] { $count } testes passam.
}
commands-names-no-tests = Em um checkout novo de { $base }, o comando tem sucesso. Ele não nomeia testes, então só o código de saída contará.
commands-tests-fail = ⚠️ Testes que já falham lá: { $count }, como { $names }.
commands-breaking-is-noticed = Com { $file } quebrado de propósito, o resultado fica vermelho.
commands-used-from-now-on = Se você aprovar, todas as execuções os usam até que a configuração indique comandos. `/crew init` os propõe como esse arquivo.
commands-need-network = Alguns testes parecem precisar da rede, que eles não recebem. Isto em `.crew/config.toml` a concede:
commands-need-service = Alguns testes parecem precisar de { $service }, que não roda aqui. Isto em `.crew/config.toml` o inicia, sob o Docker:
commands-adopted = ✅ Os comandos estão em uso. Escreva `/crew init` de novo para continuar a preparar o repositório.
commands-init-again = `/crew init` agora prepara o repositório sem um comando de teste.
commands-none-found = O engenheiro de setup não achou como rodar os testes, e `crew/qa` não passa sem eles. Ele diz:
commands-give-one = Se você conhece o comando, informe-o com `--test` ou defina `test` em `.crew/config.toml`.
commands-set-one = Se você conhece o comando, defina `test` em `.crew/config.toml`.
commands-nothing-to-find = Nenhum comando é procurado enquanto o `.crew/config.toml` do commit indicar algum, ou um manifesto estiver quebrado.
commands-in-use = Comandos: os que o engenheiro de setup encontrou e { $login } aprovou, a menos que a configuração indique outros. Os testes rodam com { $command }.

commands-its-own-words = Ele diz:
commands-tests-not-run = ⚠️ Testes pulados ou deixados de fora: { $count }.
