### The sentences of templates/comments/check.j2, translated by a model.

check-running = Os gates estão rodando.
check-unfinished = O trabalho está inacabado e não passou por estes gates.
check-could-not-run = Nem todos os gates puderam rodar, então não passou.
