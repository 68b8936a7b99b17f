package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

func errorCommand() command {
	return command{
		name: "error", usage: "print the domain's unreviewed errors and mark them, or prune the log",
		flags: []cli.Flag{
			toggle("all", "a", "print reviewed errors too"),
			toggle("follow", "f", "keep printing new errors, until interrupted"),
			toggle("nomark", "n", "do not mark errors as reviewed"),
			option("prune", "p", "remove the errors up to a local time, or between two: `LAST[,FIRST]`"),
			option("seq", "s", "remove the error `SERVER:NUMBER`"),
			toggle("zap", "z", "remove all errors"),
			jsonFlag(),
		},
		examples: []string{"cdr error", "cdr error --follow --nomark", `cdr error -p "2026-05-01 14:56:00,2026-05-01 12:00:00"`, "cdr error -s g_usa:12"},
		plan:     planError,
	}
}

func planError(c *cli.Context) (work, error) {
	for _, printing := range []string{"all", "follow", "nomark"} {
		if _, err := oneOf(c, catalog.CodeBadOperator, "prune", "seq", "zap", printing); err != nil {
			return nil, err
		}
	}
	switch {
	case c.IsSet("prune"):
		first, last, err := parseRange(c.String("prune"), time.Local)
		return func(ctx context.Context, server *client.Client) error { return server.PruneErrors(ctx, first, last) }, err
	case c.IsSet("seq"):
		id, err := parseErrorID(c.String("seq"))
		return func(ctx context.Context, server *client.Client) error { return server.PruneError(ctx, id) }, err
	case c.Bool("zap"):
		return func(ctx context.Context, server *client.Client) error { return server.PruneAllErrors(ctx) }, nil
	}
	return (&errorPrinter{c: c}).run, nil
}

func parseErrorID(text string) (client.ErrorID, error) {
	server, number, _ := strings.Cut(strings.TrimSpace(text), ":")
	sequence, err := strconv.ParseUint(number, 10, 63)
	if err != nil || server == "" {
		return client.ErrorID{}, badUsage("bad --seq %.128q: write SERVER:NUMBER, as cdr error prints it", text)
	}
	return client.ErrorID{Server: server, Sequence: int64(sequence)}, nil
}

// parseRange reads LAST[,FIRST]. Without FIRST, first is zero.
func parseRange(text string, zone *time.Location) (first, last time.Time, err error) {
	lastText, firstText, both := strings.Cut(text, ",")
	if strings.TrimSpace(lastText) == "" {
		return first, last, catalog.Errorf(catalog.CodeNoPruneTime, "no upper time for --prune: write LAST or LAST,FIRST")
	}
	if last, err = parseTime(lastText, zone); err != nil || !both {
		return first, last, err
	}
	if first, err = parseTime(firstText, zone); err == nil && first.After(last) {
		err = catalog.Errorf(catalog.CodeBadTime, "the times of --prune are in the wrong order: write LAST,FIRST")
	}
	return first, last, err
}

var timeLayouts = []string{"2006-1-2 15:04:05", "2006-1-2 15:04", "2006-1-2", "2006-01-02T15:04:05", time.RFC3339}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(text), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, catalog.Errorf(catalog.CodeBadTime, `bad time %.40q: write "YYYY-MM-DD HH:MM:SS"`, text)
}

var errorListing = listing[client.LoggedError]{
	heading: []string{"SERVER:SEQNO", "REVIEW", "TIME", "ERROR", "MESSAGE"},
	cells: func(e client.LoggedError) []string {
		message := those(" ", when(true, e.Message), when(e.Count > 1, fmt.Sprintf("(%d times)", e.Count)))
		return []string{e.String(), yesNo(e.Reviewed), e.Time.Local().Format(time.DateTime), strconv.Itoa(int(e.Code)), message}
	},
}

// errorPrinter prints each error once, and marks only what it has printed.
type errorPrinter struct {
	c *cli.Context
	// printed is nil until the first round.
	printed map[client.ErrorID]bool
}

const (
	followPause = time.Second
	// marksAtOnce keeps a statement within its limits. Each costs a round of the whole domain.
	marksAtOnce = 1000
)

func (p *errorPrinter) run(ctx context.Context, server *client.Client) error {
	for ; ; pause(ctx, followPause) {
		err := p.round(ctx, server)
		switch {
		case !p.c.Bool("follow") || server.Dry():
			return err
		case ctx.Err() != nil:
			return nil // that is how a follow ends
		case err != nil:
			return err
		}
	}
}

func (p *errorPrinter) round(ctx context.Context, server *client.Client) error {
	logged, err := server.Errors(ctx, p.c.Bool("all"))
	if err != nil || server.Dry() {
		return err
	}
	logged = slices.DeleteFunc(logged, func(e client.LoggedError) bool { return p.printed[e.ErrorID] })
	if p.printed == nil {
		p.printed = map[client.ErrorID]bool{}
	} else if len(logged) == 0 {
		return nil
	}
	if err := errorListing.print(p.c, logged); err != nil {
		return err
	}
	var unmarked []client.ErrorID
	for _, e := range logged {
		if p.printed[e.ErrorID] = true; !e.Reviewed && !p.c.Bool("nomark") {
			unmarked = append(unmarked, e.ErrorID)
		}
	}
	for ids := range slices.Chunk(unmarked, marksAtOnce) {
		// Someone may have pruned them meanwhile.
		if err := server.ReviewError(ctx, ids[0], ids[1:]...); err != nil && catalog.CodeOf(err) != catalog.CodeNoSuchError {
			return fmt.Errorf("mark the errors as reviewed, which --nomark leaves out: %w", err)
		}
	}
	return nil
}
