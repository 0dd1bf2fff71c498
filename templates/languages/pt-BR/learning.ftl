### The sentences of templates/comments/learning.j2, translated by a model.

## ending

learning-stopped = ⛔ **A retrospectiva parou.**
learning-close-look = 🔍 **O psicólogo** fez uma análise detalhada da execução.
learning-quick-look = 🔍 **O psicólogo** fez uma análise rápida da execução.
learning-advice = **Conselho para o { $agent }:** { $advice }
learning-cited-event = Evento { $number }: { $line }
learning-how-to-judge = Um mantenedor pode levar o conselho aos próximos prompts com `/crew accept { $hypothesis }`, ou descartá-lo com `/crew dismiss { $hypothesis }`.
learning-nothing-found = O psicólogo não encontrou, na execução, nada que um agente pudesse ter feito melhor.
learning-nothing-went-wrong = A execução nunca foi devolvida, travada ou interrompida, então nenhum modelo foi chamado.
learning-proposal-declined = A proposta foi recusada e não será feita de novo.
learning-nothing-to-propose = A anamnese não tem nada a propor.
learning-nothing-new = Não há nada de novo com que aprender, então nenhum modelo foi chamado. Para isso são necessárias correções, repetições, cancelamentos ou aprovações em duas execuções, nas quais nenhuma proposta anterior se baseie.

## proposal

learning-proposal = Mais uma linha para { $file }, que o { $agent } lê no início de cada execução:

## card

learning-card-withdrawn = Retirado: propor uma instrução
learning-card-approved = ✅ Aprovado por { $login }: propor uma instrução
learning-card-denied = 🚫 Negado por { $login }: propor uma instrução
learning-card-approval-needed = Aprovação necessária: propor uma instrução
learning-card-how-to-answer = `/crew approve { $card }` abre um { $pull } com ela, e nada muda até o merge. Depois de `/crew deny { $card }`, ela não é proposta de novo.

## pull

learning-pull = Proposta pela anamnese e aprovada por { $login }. Você pode editar a linha antes do merge. Se você fechar isto, ela não é proposta de novo. `/crew review` lhe dá as verificações da equipe.

## opened

learning-instruction-on-branch = A nova instrução está na branch { $branch }. Ela vale depois do merge.
learning-instruction-in-pull = ✅ **{ $sign }{ $number } tem a nova instrução.** Ela vale depois do merge.

## nothing_finished

learning-nothing-finished = Nenhuma correção, plano ou revisão terminou aqui ainda.

## confidential

learning-confidential = Esta conversa é confidencial, e o que se aprendesse com ela chegaria a outras conversas.

## under_way

learning-under-way = A execução `{ $run }` já está cuidando disso.

## no_such_hypothesis

learning-no-such-hypothesis = Este repositório não tem a hipótese { $hypothesis }.

## judged

learning-accepted = A partir da próxima execução, o { $agent } recebe esta orientação: { $advice }
learning-dismissed = `{ $hypothesis }` foi descartada, e nenhum agente fica sabendo dela.

## lessons

learning-lesson = `{ $hypothesis }`, para o { $agent }, aceita por { $login }: { $advice }
learning-no-lessons = Nenhuma lição foi aceita.
learning-open-hypothesis = `{ $hypothesis }`, para o { $agent }, **ainda não aceita**: { $advice }

## profile

learning-profile-started = Você aderiu. De agora em diante, seu perfil conta, por habilidade, as alterações sobre as quais você decide. Para vê-lo, abra `/profile` no servidor do forgecrew. `/crew profile erase` o encerra.
learning-profile-erased = Agora não há perfil seu, nem de onde restaurá-lo.
learning-profile-shown = Recarregue a página que lhe deu este código. Ela mostra seu perfil por { $minutes } minutos. Se outra pessoa lhe deu o código, `/crew profile erase` corta o acesso dela.
learning-profile-is-private = Um perfil nunca é exibido em uma conversa. Para ver o seu, abra `/profile` no servidor do forgecrew.
learning-no-profile = Você não tem perfil. `/crew profile on` cria um: a contagem, por habilidade, das alterações sobre as quais você decide, que só você pode ver.
