### The sentences of templates/comments/question.j2, translated by a model.

question-title = O { $agent } tem uma pergunta
question-how-to-answer = Quem tem acesso de escrita pode responder em um comentário.
question-reporter-can-answer = { $login }, ou quem tem acesso de escrita, pode responder em um comentário.
