//! `varloc setup` completes an installation, and shells complete both commands.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Result;
use testkit::{Build, Command, Target, fixture, project};

/// The prefix has a space in it, and is moved after `varloc setup`.
#[test]
fn cmake_builds_with_each_installed_toolchain_file() -> Result<()> {
    for (target, toolchain, program) in [
        (Target::Wasm32, "wasm32-wasi.cmake", "main.wasm"),
        (Target::Aarch64, "aarch64-linux-gnu.cmake", "main"),
    ] {
        let build = Build::new("setup-cmake", target)?;
        let [first, prefix] = ["first", "my tools"].map(|name| build.dir().join(name));
        let install = Command::new("install").arg("-D").arg(project::varloc()?);
        build.step(&install.arg(first.join("bin/varloc")))?;
        build.step(&Command::new(first.join("bin/varloc")).arg("setup"))?;
        fs::rename(first, &prefix)?;

        let cmake = Command::new("cmake").env("VARLOC_CLANG", "clang-22").dir(build.dir());
        let configure = (cmake.clone().arg(fixture("projects/cmake")))
            .arg("-DCMAKE_BUILD_TYPE=RelWithDebInfo")
            .arg("--toolchain")
            .arg(prefix.join("share/varloc").join(toolchain));
        build.step(&configure)?;
        build.step(&cmake.args(["--build", "."]))?;
        let program = build.dir().join(program);
        assert_eq!(build.run(&program)?, "58\n");
        assert_eq!(build.units_by_varloc(&program)?.len(), 3);
    }
    Ok(())
}

#[test]
fn setup_replaces_its_own_links_and_nothing_else() -> Result<()> {
    let build = Build::new("setup-again", Target::Wasm32)?;
    let setup = Command::varloc("setup")?.args(["--prefix", "."]).dir(build.dir());
    assert_eq!(build.step(&setup)?, build.step(&setup)?);
    let cxx = build.dir().join("bin/varloc-c++");
    let version = Command::new(&cxx).arg("--version").env("VARLOC_CLANG", "clang-22");
    assert!(build.step(&version)?.contains("Back end: varloc"));

    fs::remove_file(&cxx)?;
    fs::write(&cxx, "mine")?;
    assert!(build.try_step(&setup)?.stderr.contains("varloc-c++ is in the way"));
    assert_eq!(fs::read_to_string(&cxx)?, "mine");

    let other = build.dir().join("ccache");
    fs::rename(&cxx, &other)?;
    symlink(&other, &cxx)?;
    assert!(build.try_step(&setup)?.stderr.contains("varloc-c++ is in the way"));
    assert_eq!(fs::read_link(&cxx)?, other);
    fs::remove_file(other)?;
    build.step(&setup)?;
    assert!(cxx.exists());
    Ok(())
}

/// Loads the script of the program `$0`, and prints what it offers for the last of the other arguments.
const COMPLETE: &str = r#"
    source <("$0" completions bash)
    read -r _ rest < <(complete -p "$1")
    function=${rest#*-F }
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    "${function%% *}" "$1" "${@: -1}" "${@: -2:1}"
    echo "${COMPREPLY[@]}"
"#;

#[test]
fn bash_completes_both_commands() -> Result<()> {
    for (program, line, offer) in [
        (project::varloc()?, "varloc ex", "explain"),
        (project::varloc()?, "varloc explain c++ --fu", "--function"),
        (project::varloc()?, "varloc compile --emit mo", "module"),
        (project::varloc_debug()?, "varloc-debug se", "serve"),
        (project::varloc_debug()?, "varloc-debug run --inv", "--invoke"),
    ] {
        let bash = Command::new("bash").args(["-c", COMPLETE]).arg(program).args(line.split(' '));
        assert_eq!(bash.run()?.trim_end(), offer, "for `{line}`");
    }
    Ok(())
}
