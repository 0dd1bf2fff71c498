### The sentences of templates/comments/parts.j2, translated by a model.

## size

parts-size =
    { $count ->
        [1] { $count } arquivo, +{ $added } −{ $removed }
       *[other] { $count } arquivos, +{ $added } −{ $removed }
    }

## files

parts-file-columns = | Arquivo | Adicionadas | Removidas |
parts-and-more = e mais { $count }

## gates

parts-check-passed = **`{ $check }` passou**
parts-check-failed = **`{ $check }` falhou**
parts-check-did-not-finish = **`{ $check }` não terminou**
parts-secrets-only = (só a busca por segredos)
parts-has-security-concerns =
    { $count ->
        [1] A revisão tem { $count } achado de segurança.
       *[other] A revisão tem { $count } achados de segurança.
    }
parts-formatted-and-more = Formatado com o formatador do repositório: { $paths } e mais.
parts-formatted = Formatado com o formatador do repositório: { $paths }.

## evidence

parts-waiver-accepted = { $login } aceitou isso.
parts-finding-in-commit = no commit `{ $commit }`:
parts-finding-allowed = (permitido: { $reason })
parts-how-to-allow-secret = Se for real, revogue-o e reescreva o histórico da branch. Se não, um mantenedor pode permiti-lo pelo id em `[gates.secrets]`, no `.crew/config.toml`.
parts-how-to-allow-migration = Se for intencional, um mantenedor pode permitir pelo id em `[gates.migrations]`, no `.crew/config.toml`.
parts-no-gate-applies = Nenhum gate se aplica.
parts-no-gate-has-run = Nenhum gate rodou.
parts-security-concerns =
    { $count ->
        [1] ⚠️ A revisão tem { $count } achado sobre segurança, que nenhuma varredura cobre:
       *[other] ⚠️ A revisão tem { $count } achados sobre segurança, que nenhuma varredura cobre:
    }
parts-only-secrets-scanned = Só foram procurados segredos. Nenhum analisador leu o código em busca de falhas.

## outputs

parts-output-of-proof = Saída dos testes sem a alteração
parts-output-of-gate = Saída de { $gate }

## review

parts-verdict-of-qa-lead = O veredito do líder de QA
parts-verdict-of-reviewer = O veredito do revisor
parts-test-plan = **Plano de testes**
parts-delegate-approved = **O { $agent }** aprovou:
parts-delegate-asked-for-changes = **O { $agent }** pediu alterações:
parts-delegate-did-not-finish = **O { $agent }** não terminou.
parts-delegate-not-needed = **O { $agent }** não foi necessário.

## lines

parts-findings-on-commit = O que os gates encontraram no commit `{ $commit }`.
parts-suggestion = No lugar desta linha:
parts-mended = ✅ Não aparece mais no commit `{ $commit }`.

## receipt

parts-receipt-not-stored = ⚠️ Não foi possível guardar o recibo.
parts-receipt-signed = Há um recibo assinado, que `forgecrew verify` confere.

## unreviewed

parts-diff-too-long = ⚠️ O diff era longo demais para ir inteiro ao revisor.
parts-unreviewed-and-more =
    { $count ->
        [1] Ele não recebeu { $count } arquivo: { $paths } e outros.
       *[other] Ele não recebeu { $count } arquivos: { $paths } e outros.
    }
parts-unreviewed =
    { $count ->
        [1] Ele não recebeu { $count } arquivo: { $paths }.
       *[other] Ele não recebeu { $count } arquivos: { $paths }.
    }

## diff

parts-diff = O diff
parts-diff-left-out = Grande demais para mostrar: { $paths }. O operador pode ler com `forgecrew log { $run } --json`.

## footer

parts-run = Execução `{ $run }`
parts-origin = origem `{ $origin }`
parts-spent-of-budget = { $spent } de { $budget }

## For other templates

parts-test-output = Saída dos testes
parts-tests-waived = A verificação `crew/qa` está vermelha, pois os testes falham com e sem ele.
parts-both-checks-passed = As duas verificações passaram.
parts-or = ou
parts-and = e
