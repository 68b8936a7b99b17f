package smi

import "cdr.example/cdr/replicator/status"

func configTable() Table {
	type row = status.Setting
	return newTable("syscdrconfig", "This server's settings", func(v View) []row { return v.Local.Settings },
		word("name", "The name of its flag", func(_ View, s row) string { return s.Name }),
		prose("value", "The value in force; NULL if it has none", func(_ View, s row) string { return s.Value }).orNull(),
		word("source", "Who gave it: ALTER SERVER, flag, environment, file or default", func(_ View, s row) string { return s.Source }),
		choice("live", "Y if ALTER SERVER ... CONFIG can change it", "Y", "N", func(s row) bool { return s.Live }),
	)
}
