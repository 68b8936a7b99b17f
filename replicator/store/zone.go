package store

import (
	"os"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a schedule's zone may come from another machine
)

// localZone names this machine's time zone so that others can load it. Failing
// that, it is "Local", which every server takes for its own.
var localZone = sync.OnceValue(func() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		var err error
		if name, err = os.Readlink("/etc/localtime"); os.IsNotExist(err) {
			return "UTC"
		} else if err != nil {
			return "Local"
		}
	}
	if _, rest, inDatabase := strings.Cut(name, "zoneinfo/"); inDatabase {
		name = rest
	}
	zone, err := time.LoadLocation(strings.TrimPrefix(name, ":"))
	if err != nil {
		return "Local"
	}
	return zone.String()
})
