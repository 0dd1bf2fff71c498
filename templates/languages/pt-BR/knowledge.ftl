### The sentences of templates/comments/knowledge.j2, translated by a model.

## hits

knowledge-nothing-found = Nada foi encontrado nos documentos nem nas conversas anteriores.
knowledge-words-only-no-model = A busca foi só por palavras, pois não há um modelo de embeddings configurado.
knowledge-words-only-unfinished = A busca foi só por palavras, pois os vetores ainda estão sendo gerados.
knowledge-words-only-model-failed = A busca foi só por palavras, pois não foi possível usar o modelo de embeddings.
knowledge-how-to-vote = `/crew vote { $hit } up`, ou `down`, registra se um resultado foi útil.

## long_query

knowledge-long-query = Uma busca tem no máximo { $limit } bytes.

## voted

knowledge-voted = Seu voto em `{ $hit }` foi registrado.

## no_such_hit

knowledge-no-such-hit = Nenhuma busca deste repositório teve um resultado `{ $hit }`.

## sources

knowledge-sources = Do índice

## twins

knowledge-twin-in-this-plan = ⚠️ **{ $item }** é parecida com { $other } deste plano.
knowledge-twin-in-earlier-plan-with-issue = ⚠️ **{ $item }** é parecida com { $other } de um plano anterior (#{ $number }): { $text }
knowledge-twin-in-earlier-plan = ⚠️ **{ $item }** é parecida com { $other } de um plano anterior: { $text }

## why

knowledge-changed-by-pull = **{ $sign }{ $number } { $title }** alterou { $path }, e o merge foi em { $date }.
knowledge-changed-on-branch = **{ $title }** alterou { $path } na branch { $branch }, em { $date }.
knowledge-never-changed = Nenhum trabalho da equipe com merge feito alterou { $path }. `git log` mostra o que as pessoas fizeram.
knowledge-earlier-changes = Alterações anteriores, não exibidas: { $count }.

## reason

knowledge-asked-with-words = { $login } pediu isto em { $date }: { $text }
knowledge-asked = { $login } pediu isto em { $date }.
knowledge-answered = { $login } respondeu em { $date }: { $text }
knowledge-sent-back-with-reason = { $login } devolveu em { $date }: { $text }
knowledge-sent-back = { $login } devolveu em { $date }.
knowledge-approved-brief = { $login } aprovou o resumo em { $date }.
knowledge-approved-stories = { $login } aprovou as histórias em { $date }.
knowledge-approved-plan = { $login } aprovou o plano em { $date }.
knowledge-approved-change = { $login } aprovou uma mudança no plano em { $date }.
knowledge-approved-publishing = { $login } aprovou a publicação em { $date }.
knowledge-kind-task = Tarefa
knowledge-kind-story = História
knowledge-kind-rule = Regra
knowledge-kind-module = Módulo
knowledge-kind-plan = Plano

knowledge-changed-rule = **{ $rule }** está assim desde { $date }, depois que { $login } escreveu: “{ $words }”
knowledge-rule-before = Até então, dizia: { $text }
