package sqlfront

import (
	"fmt"
	"strings"
	"testing"
)

// audit returns and forgets the audit log.
func (b *canned) audit(t *testing.T) (text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.audited {
		if strings.Contains(fmt.Sprint(s), "hush") || s.Client != "127.0.0.1" || s.First.IsZero() {
			t.Errorf("bad entry %+v", s)
		}
		text += fmt.Sprintf("%s|%s|%d;", s.Account, s.Text, s.Code)
	}
	b.audited = nil
	return text
}

func TestAudit(t *testing.T) {
	s := newSite(t)
	admin, reader := s.connect("admin:"+adminPassword, "multiStatements=true"), s.reader()
	s.audit(t)
	for _, c := range []struct {
		by         client
		text, want string
	}{
		{admin, "SELECT 1; SHOW LAG; WAIT FOR REPLICATION; SHOW GRANTS", ""},
		{admin, "/* hush */ start\n group g; STOP GROUP nope", "admin|start group g|0;admin|STOP GROUP nope|11;"},
		{admin, `CALL cdr("PRUNE ERRORS BEFORE '2030-01-01'")`, "admin|PRUNE ERRORS BEFORE '2030-01-01'|0;"},
		{admin, "JOIN DOMAIN hush", "admin|JOIN …|110;"},
		{admin, "CALL cdr('hush')", "admin|…|110;"},
		{reader, "JOIN DOMAIN 'hush'", "bi|JOIN DOMAIN '?'|61;"},
		{admin, `CREATE USER 'a'@'%' IDENTIFIED BY 'hush', b identified by "hush"; DROP USER b`, "admin|CREATE USER 'a'@'%' IDENTIFIED BY '?', b identified by '?'|0;admin|DROP USER b|0;"},
		{admin, "ALTER USER a IDENTIFIED BY 'hush,hush'", "admin|ALTER USER a IDENTIFIED BY '?'|0;"},
		{admin, "CREATE USER c IDENTIFED BY 'hush'", "admin|CREATE USER …|110;"},
		{admin, "GRANT SELECT ON sysmaster.* TO a 'hush'", "admin|GRANT …|110;"},
		{admin, "/*! CREATE USER d IDENTIFIED BY 'hush' */", "admin|CREATE USER …|0;"},
		{reader, "GRANT SUPER ON *.* TO bi", "bi|GRANT SUPER ON *.* TO bi|61;"},
	} {
		_, _ = c.by.ask(c.text) // the log has the result
		if got := s.audit(t); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.text, got, c.want)
		}
	}
	must(must(admin.Prepare("REVOKE SELECT ON sysmaster.* FROM bi")).Exec())
	if got, want := s.audit(t), "admin|REVOKE SELECT ON sysmaster.* FROM bi|0;"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
