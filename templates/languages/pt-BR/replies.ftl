### The sentences of templates/comments/replies.j2, translated by a model.

## refused

replies-words-are-kept = Guardei o que você escreveu junto. A equipe lê isso quando o trabalho continuar, como depois de `/crew retry`.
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

replies-help-introduction = Mencione-me e diga o que quer, ou comece uma linha com um comando. A maioria exige acesso de escrita.
replies-help-the-rest = Os outros comandos e as etiquetas
replies-help-columns = | Comando | O que faz | Quem pode |
replies-help-anyone = qualquer pessoa
replies-help-labels = Colaborador é quem tem acesso de escrita. Só contam comentários novos, não edições. A etiqueta `crew` inicia uma correção, e `crew:plan`, um plano; `crew:approve` e `crew:deny` respondem a um cartão; `crew:hold` pausa o trabalho.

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

replies-busy-words-passed-on = A equipe já está nisso, e repassei o que você escreveu.
replies-busy = A equipe já está nisso.
replies-how-to-follow-run = `/crew status` mostra como ela está, e `/crew stop` a para.

## nothing_to_retry

replies-nothing-to-retry = Nenhuma correção ou plano parou ou falhou aqui, então não há o que tentar de novo.

## too_many_runs

replies-too-many-runs = Esta conversa já teve { $limit } execuções, que é o limite. Abra uma nova issue, por favor.

## stopped_elsewhere

replies-stopped-elsewhere = Estou parando o trabalho em { $sign }{ $number }.

## passed_to_the_product_owner

replies-passed-to-the-product-owner = O product owner lê isso e responde em #{ $number }.

## nothing_to_stop

replies-nothing-to-stop = A equipe não está trabalhando em nada aqui. O que já foi enviado ou mesclado fica como está.

## closed

replies-closed = Isto está fechado. Reabra e peça de novo.
replies-merged = Isto já foi mesclado. Para mais trabalho, abra uma issue e escreva `/crew fix` nela.

## review_on_an_issue

replies-review-on-an-issue = Não há alteração para revisar aqui. `/crew review` funciona em um { $pull }.

## not_the_head

replies-not-the-head = `{ $commit }` não é mais o último commit deste { $pull }, então não repeti as verificações dele. `/crew review` verifica o último.

## edited

replies-edited = Um comando em um texto editado não conta, pois não sei quem o escreveu. Se você o acrescentou ou alterou, escreva-o em um novo comentário, por favor.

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

replies-trouble = Não consegui atender a isso. Escreva de novo, por favor, quando isto for resolvido:

## attached

replies-attached = Isto era longo demais para um comentário. [Leia tudo]({ $url }).

## continued

replies-continued = Isto era longo demais para um comentário. [Leia o resto]({ $url }).

## rest

replies-rest-with-part = O resto de um comentário longo abaixo, parte { $number }
replies-rest = O resto de um comentário longo abaixo

## too_long

replies-too-long = Nem isto é tudo. O operador pode ler o texto inteiro com `forgecrew log`.

## To plain words

replies-understood = Entendo isso como { $command }.
replies-not-for-outsiders = Só atendo quem tem acesso de escrita a este repositório. Se uma dessas pessoas pedir, leio o que o autor da issue escreveu e qualquer outro comentário que receba um 👍 dela.
replies-too-many-messages = Já li { $limit } mensagens nesta conversa, que é o limite. Os comandos continuam valendo: veja `/crew help`.
replies-only-the-first = Só o primeiro comando de um comentário conta. Escreva o outro em um comentário próprio, por favor.

## autopilot and base

replies-autopilot-on = O piloto automático está ligado aqui, então o trabalho que passa pelos gates é publicado sem cartão. Mudanças na CI ou nas configurações da equipe ainda perguntam, assim como o trabalho baseado em textos de fora da equipe.
replies-card-still-waits = O cartão acima ainda precisa de resposta.
replies-autopilot-off = O piloto automático está desligado aqui, então um cartão pergunta antes de publicar o que nenhuma aprovação cobre.
replies-no-run-for-autopilot = Não há aqui correção nem plano para isso. Inicie um e escreva de novo.
replies-base-is-for-a-new-fix = Não fiz nada, pois `base=` só vale com um `/crew fix` que inicia um trabalho novo em uma issue. `/crew stop` encerra o trabalho em andamento.
replies-no-such-base = Não existe a branch { $branch }, então não fiz nada.
replies-still-reading = Não aprovado: continuo lendo o que { $login } escreveu antes, que pode ser uma objeção. Aprove de novo, agora ou depois da minha resposta, e vale na hora.
replies-comment-is-cut = Isso tem { $kilobytes } kB, e um agente recebe só { $most } kB de um comentário, do começo e do fim. Se algo no meio importa, escreva-o de novo em separado, por favor.
replies-card-was-taken-back = Nada aguarda aprovação: o último cartão foi retirado, pois o trabalho continua. Responda ao próximo, por favor.

replies-approved-before-the-answer = Não aprovado: isso veio antes da minha resposta ao que { $login } escreveu. Se a resposta não muda nada para você, aprove de novo.
