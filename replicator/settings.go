package replicator

import (
	"cmp"
	"context"
	"path/filepath"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/folder"
	"cdr.example/cdr/replicator/link"
	"cdr.example/cdr/replicator/tuning"
)

// The calls that concern a server's own settings.
const (
	// Configure puts an override in force, for good.
	Configure link.Method[tuning.Override, struct{}] = "configure"
	// TryDirectories checks that the directories among a server's options could be used.
	TryDirectories link.Method[catalog.ServerOptions, struct{}] = "directories"
)

func (n *Node) answerSettings() {
	Configure.Handle(n.Mesh, func(ctx context.Context, o tuning.Override) (struct{}, error) { return struct{}{}, n.configure(ctx, o) })
	TryDirectories.Handle(n.Mesh, func(_ context.Context, options catalog.ServerOptions) (struct{}, error) {
		return struct{}{}, n.TryDirectories(options)
	})
}

// configure restarts the stages that read a value only as they connect.
func (n *Node) configure(ctx context.Context, o tuning.Override) error {
	if err := n.config.Tuning.Set(o); err != nil {
		return err
	}
	n.config.Log.Info("changed a setting", "name", o.Name, "value", cmp.Or(o.Value, "DEFAULT"))
	return n.interrupt(ctx, func(d duty) bool {
		return o.Name == tuning.LockWait && d.Kind == applyDuty || o.Name == tuning.Compress && d.Kind == receiveDuty
	})
}

// directoryCodes holds the code with which each directory is refused.
var directoryCodes = map[catalog.ServerOption]catalog.Code{
	catalog.OptionATSDirectory: catalog.CodeNoATSDirectory, catalog.OptionRISDirectory: catalog.CodeNoRISDirectory,
	catalog.OptionSendDirectory: catalog.CodeNoQueueLocation, catalog.OptionReceiveDirectory: catalog.CodeNoQueueLocation,
}

// CheckDirectories is the part of TryDirectories that any server can do for another.
func CheckDirectories(options catalog.ServerOptions) error {
	for _, option := range catalog.DirectoryOptions {
		if dir := options[option]; dir != "" && !filepath.IsAbs(dir) {
			return catalog.Errorf(directoryCodes[option], "%s %.200q is not an absolute path: give one that begins with /, or '' for the default", option, dir)
		}
	}
	return nil
}

// TryDirectories checks that this server could use the directories among its options.
func (n *Node) TryDirectories(options catalog.ServerOptions) error {
	if err := CheckDirectories(options); err != nil {
		return err
	}
	for _, option := range catalog.DirectoryOptions {
		dir := options[option]
		if dir == "" {
			continue
		}
		if err := folder.Usable(dir); err != nil {
			return catalog.Errorf(directoryCodes[option], "server %s cannot write in %s %.200q (%v): make it there, and let the user that runs cdr write in it",
				n.config.Name, option, dir, err)
		}
	}
	return nil
}

// spoolDir returns a function that gives the directory in force for a kind of spool file.
func (n *Node) spoolDir(option catalog.ServerOption, fallback string) func() string {
	return func() string {
		return cmp.Or(n.Store.Catalog().Option(n.Store.Self(), option), filepath.Join(n.config.Dir, fallback))
	}
}
