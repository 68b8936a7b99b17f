// Package scripts has no code. Its tests are the scripts in testdata, which run
// the cdr program against real servers and databases, as an administrator would.
// Besides testscript's own commands they have these:
//
//	serve NAME [FLAG...]   start a server, in no domain, beside a database "stores"
//	cluster SETTING=VALUE  put later servers' databases in a cluster of their own; "clock" shifts its time
//	kill-server NAME       end it with SIGKILL
//	restart NAME           start it again
//	pg NAME,... SQL        run SQL in the servers' databases as their owner, and print the rows
//	pg-admin NAME,... SQL  the same, as a superuser
//	cdr ARG...             run the program, which must succeed
//	fails CODE ARG...      run the program, which must fail with that return code
//	remember VARIABLE      set it to the last output
//	await PATTERN ARG...   run the program until its output matches
//	equal NAME NAME...     wait for replication, and compare the databases with the first
//
// Each server is in the sqlhosts file as a group g_NAME with a member NAME, and
// has a password file. The first is the default server.
package scripts
