### The sentences of templates/comments/question.j2.

question-title = The { $agent } has a question
question-how-to-answer = Anyone with write access can answer in a comment.
question-reporter-can-answer = { $login }, or anyone with write access, can answer in a comment.
