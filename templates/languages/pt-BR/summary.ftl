### The sentences of templates/comments/summary.j2, translated by a model.

summary-title = forgecrew: os gates em `{ $commit }`
summary-needs-decision = ⏸️ **O { $agent } precisa de uma decisão.** Responda na descrição do pull request e rode isto de novo.
summary-could-not-run = ⛔ **Nem todos os gates puderam rodar.**
summary-needs-approval = ⏸️ **Um comando espera uma aprovação que ninguém pode dar aqui.**
