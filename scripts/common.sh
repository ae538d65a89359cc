# shellcheck shell=bash
# Sourced by the other scripts: the packages that the project needs, and how to install them and build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian's, because it is the one that sees Debian's redis-py and pytest.
python=/usr/bin/python3

# Installing this package would start a service, so it is only unpacked.
exporter=prometheus-redis-exporter
PATH+=:$root/build/unpacked/usr/bin

# Prints the Debian packages for a purpose. "package:program" is needed only if that program is not on PATH.
packages_for() {
    case $1 in
    build)
        echo gcc:cc libc6-dev cmake ninja-build pkg-config liburing-dev libjemalloc-dev libxxhash-dev libssl-dev \
            liblua5.4-dev lua-cjson-dev lua-bitop-dev liblzf-dev libisal-dev libpcre2-dev libsystemd-dev ;;
    test)
        echo libcriterion-dev redis-tools:redis-cli python3-redis python3-pytest python3-pytest-xdist nodejs:node \
            npm:npm dpkg-dev file openssl:openssl iproute2:ip "$exporter:$exporter" ;;
    client) echo redis-tools:redis-cli ;;
    python) echo python3 ;;
    fuzz) echo clang libclang-rt-14-dev python3-redis python3-pytest ;;
    lint) echo git clang-format clang-tidy flake8 mypy shellcheck ;;
    esac
}

is_installed() {
    case $1 in
    *:*) command -v "${1#*:}" >/dev/null ;;
    *) [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ;;
    esac
}

unpack_package() (
    mkdir -p "$root/build/unpacked" && cd "$root/build/unpacked" || exit
    apt-get download -qq "$1" >&2 && dpkg-deb --extract "$1"_*.deb . && rm "$1"_*.deb
)

# install_packages PURPOSE...
install_packages() {
    local purpose package missing=() as_root=()

    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. If the build fails, install your system's equivalents of: $(packages_for build)" >&2
        return
    fi
    for purpose; do
        for package in $(packages_for "$purpose"); do
            is_installed "$package" || missing+=("${package%:*}")
        done
    done
    ((${#missing[@]})) || return 0

    echo "Installing missing packages: ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    for package in "${!missing[@]}"; do
        [[ ${missing[package]} == "$exporter" ]] || continue
        unpack_package "$exporter"
        unset 'missing[package]'
    done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# configure DIRECTORY [CMAKE OPTION...]
configure() {
    local directory=$root/$1 generator=()

    [[ -f $directory/CMakeCache.txt ]] || generator=(-G Ninja)
    cmake -S "$root" -B "$directory" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
}

# build DIRECTORY [TARGET...]
build() {
    local targets=("${@:2}")

    cmake --build "$root/$1" --parallel "$(nproc)" --target "${targets[@]:-all}" >&2
}

# build_release TARGET... does not ask for Criterion, unless the tests are set up already.
build_release() {
    [[ -f $root/build/CMakeCache.txt ]] || configure build -DBUILD_TESTING=OFF
    build build "$@"
}

# run_tests DIRECTORY [PYTEST OPTION...] runs every suite against the server built there.
run_tests() {
    ctest --test-dir "$root/$1" --output-on-failure --no-tests=error
    # These tests mostly wait for processes, so more of them run at once than a small machine has cores.
    SLOTD_SERVER=$root/$1/slotd "$python" -m pytest --quiet --numprocesses 4 "$root/cluster-tests" "${@:2}"
}

# run_tool MODULE [ARGUMENT...] runs Python from scripts/, which starts servers as the tests do.
run_tool() {
    PYTHONPATH=$root/scripts:$root/cluster-tests "$python" -m "$@"
}
