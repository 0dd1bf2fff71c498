### The sentences of templates/comments/question.j2, translated by a model.

question-title = O { $agent } tem uma pergunta
question-how-to-answer = O próximo comentário de quem tem acesso de escrita é tomado como resposta.
