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

# Usage: from_conda PACKAGE VERSION ADVICE
# Prints the folder of a conda-forge package, which it gets on first use.
from_conda() {
	local cache prefix
	cache=$(program_cache) || exit
	prefix=$cache/$1-$2
	if [ ! -e "$prefix/.complete" ]; then
		command -v micromamba >/dev/null || die "install micromamba, or $3"
		rm -rf "$prefix"
		(umask 022 && micromamba create --yes --quiet --root-prefix "$cache/micromamba" --prefix "$prefix" \
			--override-channels --channel conda-forge "$1=$2") >&2 || exit
		touch "$prefix/.complete"
	fi
	echo "$prefix"
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}
