### The sentences of templates/titles.j2.

## job

titles-scaffold-and-documents = Add the scaffold and the plan's documents
titles-documents = Add the plan's documents
titles-infrastructure = Add what it takes to run and test the project
titles-update-documents = Bring the plan's documents up to date

## round

titles-merge-base = Merge { $base }
titles-requested-changes = Make the requested changes
titles-mend-checks = Mend the failing checks

## instruction

titles-instruction = Add an instruction for the { $agent }
