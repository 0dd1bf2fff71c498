### The sentences of templates/comments/follow.j2, translated by a model.

## causes

follow-asked-with-threads =
    { $count ->
        [1] Pedido por { $logins }, com { $count } discussão em linhas.
       *[other] Pedido por { $logins }, com { $count } discussões em linhas.
    }
follow-asked = Pedido por { $logins }.
follow-check-failed = A verificação { $check } falhou em `{ $commit }`.
follow-conflicts-in-paths-and-more = Há conflito com { $base } em { $paths } e outros, que é incorporada.
follow-conflicts-in-paths = Há conflito com { $base } em { $paths }, que é incorporada.
follow-conflicts = Há conflito com { $base }, que é incorporada.
follow-behind = Estava atrás de { $base }, que foi mesclada.
follow-branch-has-moved = Outra pessoa enviou commits à branch, e isto parte dela como ela ficou.

## result

follow-changed-nothing = 💬 **O desenvolvedor não alterou nada**, e diz:
follow-changed-only-the-description = 💬 **O desenvolvedor não alterou o código e reescreveu a descrição.** Ele diz:
follow-pushed = ✅ **Enviei `{ $commit }`: { $title }** ({ $size }).
follow-pushed-a-merge = ✅ **Enviei `{ $commit }`: { $title }.**
follow-copied = ✅ **{ $sign }{ $number } tem estes commits, e mais um: { $title }** ({ $size }).

## reply

follow-signature-with-commit = O desenvolvedor da equipe, com o commit `{ $commit }`
follow-signature = O desenvolvedor da equipe

## inherited

follow-inherited-failures =
    { $count ->
        [1] ℹ️ { $checks } falhou em `{ $commit }`, mas também falha em { $base }, então não mexo nisso.
       *[other] ℹ️ { $checks } falharam em `{ $commit }`, mas também falham em { $base }, então não mexo nisso.
    }
follow-stays-a-draft = Isto continua como rascunho até todas as verificações passarem, ou até você marcá-lo como pronto.

## not_mended

follow-conflict-not-mended = ⏸️ Isto tem um conflito, mas o trabalho automático do repositório está pausado.
follow-checks-not-mended = ⏸️ Isto falha nas verificações, mas o trabalho automático do repositório está pausado.
follow-how-to-mend = `/crew fix` corrige, e `/crew rearm` retoma esse trabalho.

## paused

follow-paused = ⏸️ **O trabalho automático neste repositório está pausado**, pois três tarefas seguidas foram bloqueadas: { $runs }. Até alguém escrever `/crew rearm`, a equipe não corrige verificações nem conflitos, não abre promoções e não manda um modelo revisar um push, a menos que peçam.

## rearmed

follow-rearmed = ▶️ O trabalho automático neste repositório continua.
follow-not-paused = O trabalho automático não está pausado neste repositório.

## recall

follow-card-reminder = ⏰ O cartão `{ $card }` acima ainda espera por um { $role }: `/crew approve { $card }` ou `/crew deny { $card }`.
follow-question-reminder = ⏰ A pergunta do { $agent } acima ainda espera uma resposta.
follow-last-reminder = Não vou perguntar de novo. O trabalho fica guardado, e uma resposta tardia ainda vale.

## carried

follow-carried-after-rewrite = O histórico de { $base } foi reescrito depois que este trabalho começou, então a alteração foi levada para o estado atual dela e precisa passar de novo pelos gates.
follow-carried-after-workflows-changed = Os workflows de { $base } mudaram depois que este trabalho começou, então a alteração foi levada para o estado atual dela e precisa passar de novo pelos gates.

## erased

follow-erased = Este cartão foi retirado, pois um segredo foi apagado da alteração. Um novo virá quando ela passar pelos gates.

## hold_stays

follow-hold-stays = ⏸️ A espera continua, e recoloquei a etiqueta: suspendê-la exige acesso de escrita, que { $login } não tem.

## received

follow-next-in-line = O desenvolvedor cuida disto assim que terminar o commit atual.
follow-offer-withdrawn = Retirei o cartão, e o desenvolvedor está incorporando isso.
follow-after-the-card = O desenvolvedor cuida disso depois que o cartão acima for respondido.
follow-after-the-hold = O desenvolvedor cuida disso depois que a etiqueta `crew:hold` for retirada.
follow-at-its-next-step = O desenvolvedor lê isso antes de qualquer publicação.
follow-on-it = O desenvolvedor está cuidando disso.
follow-goes-on-in-pull = O trabalho continua em { $sign }{ $number }.
follow-has-a-pull = A correção está aberta em { $sign }{ $number }. Para alterá-la, escreva `/crew fix` e o que mudar. Para recomeçar, feche-a antes.
follow-up-to-date = Já contém toda a branch de destino.
follow-no-pull-to-update = Não há aqui um { $pull } meu, aberto, para atualizar.

## nothing_to_publish

follow-nothing-to-publish = Nenhuma correção parou aqui com alterações por publicar.
follow-merged-before-it-was-done = ⚠️ **O { $pull } foi mesclado antes de eu fazer o que foi pedido por último.** Para que isso seja feito, abra uma issue e escreva `/crew fix` nela.
follow-comments-unread = Não li os comentários mais recentes de { $logins }, que podem estar em linhas da mudança.
follow-card-without-its-commit = Retirado: o commit que este cartão mostrava foi descartado.
follow-stop-came-too-late = A parada de { $login } chegou tarde: o trabalho estava feito e está no seu { $pull }. Nada é mesclado sem que alguém peça.
follow-replies-kept-back = O push foi negado, então não publiquei as respostas do desenvolvedor nas linhas. Elas estão no cartão. Escreva `/crew fix` para retomar essas linhas.
