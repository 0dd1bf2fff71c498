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

titles-acceptance-again = Test the stories again
titles-acceptance = Test the stories from end to end
titles-repair = Make “{ $story }” work
titles-repair-detail = The acceptance tester has used the product, and these criteria do not hold. Make them hold.
titles-repair-seen = The tester saw: { $seen }
titles-usual-infrastructure = Instructions in the README that install, start and test the product, and a CI pipeline that runs the tests.
