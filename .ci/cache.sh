# Sourced by the scripts that download database programs.

# Prints the folder for them, which it creates. Under root, PostgreSQL runs as
# an unprivileged user, who cannot enter root's home.
program_cache() {
	local dir=${CDR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cdr}
	if [ "$(id -u)" = 0 ]; then
		dir=${CDR_ROOT_CACHE:-/var/cache/cdr}
	fi
	(umask 022 && mkdir -p "$dir") && echo "$dir"
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}
