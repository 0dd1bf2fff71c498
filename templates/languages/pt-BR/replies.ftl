### The sentences of templates/comments/replies.j2, translated by a model.

## refused

replies-nothing-waits = Nada espera aprovação aqui.
replies-several-wait = Vários cartões esperam aqui, então diga a qual você se refere: { $cards }.
replies-approving-takes-maintainer = Só um mantenedor pode aprovar isto, então continua esperando.
replies-approving-takes-write-access = Aprovar isto exige acesso de escrita, então continua esperando.
replies-denying-takes-write-access = Negar isto exige acesso de escrita, então continua esperando.
replies-other-card-waits = Quem espera não é `{ $answered }`, e sim `{ $card }`: leia o cartão antes de responder, por favor.
replies-before-the-card = Isso veio antes do cartão de `{ $card }`, então não vale. Leia o cartão e responda de novo, por favor.
replies-approval-needs-id = Esta ação sempre exige uma aprovação que a nomeie: `/crew approve { $card }`.
replies-cannot-allow-always = Esta ação não pode ser permitida para sempre, então continua esperando. `/crew approve { $card }` a permite uma vez.

## help

replies-help-introduction = Comece uma linha com um destes. Só valem comentários novos, não edições.
replies-help-columns = | Comando | O que faz | Quem pode |
replies-help-anyone = qualquer pessoa
replies-help-labels = Desenvolvedor é quem tem acesso de escrita. A etiqueta `crew` inicia uma correção, e `crew:plan`, um plano; `crew:approve` e `crew:deny` respondem a um cartão; `crew:hold` pausa o trabalho.

## unknown

replies-unknown-command = Não conheço o comando { $word }.
replies-did-you-mean = Você quis dizer `/crew { $suggestion }`?
replies-help-lists-commands = `/crew help` lista todos.

## malformed

replies-malformed = Não entendi, então não fiz nada. A forma é { $usage }.

## not_allowed

replies-takes-owner = Isso exige um dono deste repositório, então não fiz nada.
replies-takes-maintainer = Isso exige um mantenedor deste repositório, então não fiz nada.
replies-takes-write-access = Isso exige acesso de escrita a este repositório, então não fiz nada.

## role_unseen

replies-role-unseen = Não consigo ver que você tenha um papel neste projeto, então não fiz nada. Se você o tem por meio de um grupo privado, o GitLab esconde isso de mim até que eu seja membro do grupo para o qual o seu foi convidado.

## no_run

replies-no-run = A equipe não está trabalhando em nada aqui. `/crew fix` inicia uma correção, e `/crew help` lista os outros comandos.

## busy

replies-busy-words-passed-on = A execução `{ $run }` já cuida disso, e repassei as suas palavras.
replies-busy = A execução `{ $run }` já cuida disso.
replies-how-to-follow-run = `/crew status` mostra como ela está, e `/crew stop` a para.

## nothing_to_retry

replies-nothing-to-retry = Nenhuma correção ou plano parou ou falhou aqui, então não há o que tentar de novo.

## too_many_runs

replies-too-many-runs = Esta conversa já teve { $limit } execuções, que é o limite. Abra uma nova issue, por favor.

## closed

replies-closed = Isto está fechado. Reabra e peça de novo.

## review_on_an_issue

replies-review-on-an-issue = Não há alteração para revisar aqui. `/crew review` funciona em um { $pull }.

## not_the_head

replies-not-the-head = `{ $commit }` não é mais o último commit deste { $pull }, então não repeti as verificações dele. `/crew review` verifica o último.

## edited

replies-edited = Esse comentário foi editado antes de eu vê-lo, então não sei quem escreveu o comando. Escreva-o de novo, por favor.

## rules

replies-saved-rules = Estes comandos foram permitidos para sempre neste repositório. `/crew revoke REGRA` revoga um.
replies-saved-rule = { $rule }, por { $login }
replies-no-saved-rules = Nenhuma regra foi salva neste repositório com `/crew approve ID always`.

## revoked

replies-revoked = { $rule } não é mais permitido sem perguntar.

## no_such_rule

replies-no-such-rule = { $rule } não é uma regra salva. `/crew rules` lista todas.

## language

replies-language-of-thread = Aqui eu escrevo em { $tag }, como definido para esta conversa.
replies-language-of-person = Aqui eu escrevo em { $tag }, nas execuções que você inicia, como você definiu para si.
replies-language-of-repository = Aqui eu escrevo em { $tag }, como definido para este repositório.
replies-language-not-set = Aqui eu escrevo em { $tag }, pois nenhum idioma foi definido.
replies-language-elsewhere = Nos outros lugares, você recebe { $tag }.
replies-language-has-no-catalog = Isso vale para o que os agentes escrevem; os meus textos fixos continuam em inglês.
replies-how-to-set-language = `/crew language TAG` define o da conversa, e `/crew language me TAG`, o seu. `default` desfaz qualquer um.

## language_offer

replies-language-offer =
    { $login }, você tem escrito em { $language ->
        [Portuguese] português
       *[other] { $tag }
    }. `/crew language me { $tag }` faz com que eu responda a você nesse idioma, e `/crew language { $tag }` muda esta conversa. Não vou perguntar de novo.

## trouble

replies-trouble = Não consegui atender a isso (origem `infra`). Escreva de novo, por favor, quando isto for resolvido:

## attached

replies-attached = Isto era longo demais para um comentário. [Leia tudo]({ $url }).

## continued

replies-continued = Isto era longo demais para um comentário. [Leia o resto]({ $url }).

## rest

replies-rest-with-part = O resto de um comentário longo abaixo, parte { $number }
replies-rest = O resto de um comentário longo abaixo

## too_long

replies-too-long = Nem isto é tudo. O operador pode ler o texto inteiro com `forgecrew log`.
