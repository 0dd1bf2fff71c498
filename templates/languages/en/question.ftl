### The sentences of templates/comments/question.j2.

question-title = The { $agent } has a question
question-how-to-answer = The next comment by anyone with write access is taken as the answer.
