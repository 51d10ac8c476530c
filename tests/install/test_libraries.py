"""C and C++ programs that take Falconet installed, or fetch it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

KINDS = {
    "static": ["-DBUILD_SHARED_LIBS=OFF", "-DFALCONET_BUILD_FILES=OFF"],
    "shared": ["-DBUILD_SHARED_LIBS=ON", "-DFALCONET_BUILD_FILES=OFF"],
    "shared_with_files": ["-DBUILD_SHARED_LIBS=ON", "-DFALCONET_BUILD_FILES=ON"],
}


@pytest.fixture(scope="module")
def prefixes(run, scratch, repository):
    """Each kind, moved after it was installed. Its source and its build are gone."""
    source = scratch / "source"
    build = source / "build/install"
    run("git", "clone", "--quiet", repository, source)
    for kind, options in KINDS.items():
        settings = "-DFALCONET_WARNINGS_AS_ERRORS=ON", "-DCMAKE_INSTALL_LIBDIR=lib"
        run("cmake", "-S", source, "-B", build, *settings, *options)
        run("cmake", "--build", build)
        run("cmake", "--install", build, "--prefix", scratch / "staged")
        (scratch / "staged").rename(scratch / kind)
    shutil.rmtree(source)
    return {kind: scratch / kind for kind in KINDS}


@pytest.fixture
def app(tmp_path, repository):
    folder = shutil.copytree(Path(__file__).with_name("app"), tmp_path / "app")
    shutil.copy(repository / "examples/classify.cpp", folder)
    return folder


@pytest.fixture
def check_programs(run, sample):
    def check(folder, *, with_files, **variables):
        with sample.floats.open() as floats:
            best = run(folder / "best_class", sample.model, stdin=floats, **variables)
        assert int(best) == sample.number
        if with_files:
            arguments = sample.model, sample.picture, sample.labels
            assert run(folder / "classify", *arguments, **variables).strip() == sample.name

    return check


@pytest.mark.parametrize(
    ("kind", "components"),
    [("static", ""), ("static", "files"), ("shared", ""), ("shared_with_files", "files")],
)
def test_find_package(run, prefixes, app, check_programs, kind, components):
    options = f"-DCMAKE_PREFIX_PATH={prefixes[kind]}", f"-DCOMPONENTS={components}"
    run("cmake", "-S", app, "-B", app / "build", *options)
    run("cmake", "--build", app / "build")
    check_programs(app / "build", with_files=bool(components))
    is_shared = "libfalconet.so" in run("readelf", "--dynamic", app / "build/best_class")
    assert is_shared == kind.startswith("shared")


@pytest.mark.parametrize("kind", ["static", "shared"])
def test_a_program_for_onnxruntime_links_the_drop_in_library(run, prefixes, app, kind):
    run("cmake", "-S", app, "-B", app / "build", f"-DCMAKE_PREFIX_PATH={prefixes[kind]}")
    run("cmake", "--build", app / "build", "--target", "release")
    assert run(app / "build/release").startswith("1.")
    assert (prefixes[kind] / "lib/falconet/libonnxruntime.so.1").is_file()


def test_a_missing_component_says_how_to_get_it(run, prefixes, app, capfd):
    options = f"-DCMAKE_PREFIX_PATH={prefixes['shared']}", "-DCOMPONENTS=files"
    with pytest.raises(subprocess.CalledProcessError):
        run("cmake", "-S", app, "-B", app / "build", *options)
    assert "FALCONET_BUILD_FILES=ON" in capfd.readouterr().err


@pytest.mark.parametrize("kind", KINDS)
def test_pkg_config(run, prefixes, app, check_programs, kind):
    libraries = prefixes[kind] / "lib"

    def build(compiler, source, package):
        flags = run(
            "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=libraries / "pkgconfig"
        )
        run(*compiler, source, "-o", source.with_suffix(""), *shlex.split(flags))

    with_files = kind != "shared"
    build(["cc", "-std=c99"], app / "best_class.c", "falconet")
    if with_files:
        build(["c++", "-std=c++20"], app / "classify.cpp", "falconet-files")
    check_programs(app, with_files=with_files, LD_LIBRARY_PATH=libraries)


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_is_installed(run, prefixes, sample, kind):
    assert "Conv" in run(prefixes[kind] / "bin/falconet", "inspect", sample.model)


def test_fetch_content(run, repository, app, check_programs):
    """No cache can serve this build, so it also tries another compiler, and no build type."""
    compilers = {"CC": "clang-19", "CXX": "clang++-19"}
    run("cmake", "-S", app, "-B", app / "build", f"-DREPOSITORY={repository.as_uri()}", **compilers)
    run("cmake", "--build", app / "build")
    check_programs(app / "build", with_files=True)
    run("cmake", "--install", app / "build", "--prefix", app / "prefix")
    assert not (app / "prefix").exists()


def test_the_shared_library_exports_what_the_headers_mark_and_no_more(run, prefixes):
    prefix = prefixes["shared_with_files"]
    headers = "".join(path.read_text() for path in (prefix / "include/falconet").iterdir())
    classes = re.findall(r"(?:class|struct) FALCONET_API (\w+)", headers)
    functions = re.findall(r"^FALCONET_API [^(;]*?(\w+)\(", headers, re.MULTILINE)

    library = prefix / "lib/libfalconet.so"
    symbols = run(
        "nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library
    )
    outermost = r"(?:typeinfo for |typeinfo name for |vtable for )?(?:falconet::)?(\w+)"
    exported = {re.match(outermost, symbol)[1] for symbol in symbols.splitlines()}
    # An observer has no function of its own in the library, and this build is not for Android.
    android = {name for name in functions if name.endswith(("open_asset", "log_to_logcat"))}
    assert exported | {"RunObserver"} == {*classes, *functions} - android


def test_the_shared_runtime_needs_only_the_c_and_cpp_runtimes(run, prefixes):
    dynamic = run("readelf", "--dynamic", prefixes["shared"] / "lib/libfalconet.so")
    needed = set(re.findall(r"NEEDED.*\[([a-z+_]+)", dynamic))
    assert {"libc", "libstdc++"} <= needed <= {"ld", "libc", "libgcc_s", "libm", "libstdc++"}
