### The sentences of templates/comments/documents.j2, translated by a model.

## origin

documents-origin = Escrito pelo forgecrew a partir do log da execução `{ $run }`. A equipe não lê isto de volta; `forgecrew documents { $run }` o escreve de novo.

## rules

documents-rules-title = { $title }: regras de negócio

## architecture

documents-architecture-title = { $title }: arquitetura
documents-context = Contexto
documents-modules = Módulos
documents-stories = Histórias
documents-contracts = Contratos
documents-environment = Ambiente

## decisions

documents-decisions-title = { $title }: decisões
documents-architects-decisions = Do arquiteto
documents-staff-engineers-advice = O conselho do engenheiro staff
documents-peoples-answers = Respostas das pessoas
documents-agent-asked = O { $agent } perguntou:
documents-person-answered = { $login } respondeu:

## threats

documents-threats-title = { $title }: ameaças

documents-replaced-rules = Regras que não valem mais
documents-replaced-rule = { $rule }, substituída por { $by }: { $text }
documents-newest-stories = Histórias do plano mais recente
