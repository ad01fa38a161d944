//! Odd paths, response files and tight limits change no result.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Result;
use testkit::{Command, Target};

use super::Folder;

/// lld takes each `%` in its output's path for a digit to choose.
#[test]
fn paths_may_have_any_characters() -> Result<()> {
    const ODD: &str = "feature%2Fx 'é\" $a\\ @#*\n-";
    for target in Target::ALL {
        let folder = Folder::new("paths", target)?;
        let odd = folder.0.dir().join(ODD);
        fs::create_dir_all(odd.join("tmp"))?;
        symlink(ODD, folder.0.dir().join("plain"))?;
        symlink("real", odd.join("link"))?;
        let cc = folder.0.driver("cc")?;
        let inside = cc.clone().dir(&odd).env("TMPDIR", odd.join("tmp"));
        folder.0.step(&inside.clone().args(["-c", "../main.c", "../scale.c"]))?;

        let link = ["-fuse-ld=lld", "../plain/main.o", "../plain/scale.o", "-o"];
        for (output, file) in [("100%", "100%"), ("link", "real"), ("../plain/x", "x")] {
            folder.0.step(&inside.clone().args(link).arg(output))?;
            assert_eq!(folder.0.run(&odd.join(file))?, "42\n", "{target}: {output}");
        }
        assert!(odd.join("link").is_symlink());
        assert_eq!(fs::read_dir(odd.join("tmp"))?.count(), 0);
    }
    Ok(())
}

#[test]
fn a_file_that_the_linker_names_after_the_output_is_beside_it() -> Result<()> {
    let folder = Folder::new("map", Target::Aarch64)?;
    folder.cc("main.c scale.c -o mapped -Wl,-Map=%.map")?;
    assert!(String::from_utf8(folder.read("mapped.map")?)?.contains("scale"));
    Ok(())
}

#[test]
fn our_options_work_in_response_files() -> Result<()> {
    let folder = Folder::new("response", Target::Aarch64)?;
    folder
        .0
        .write("text.c", "const char *text = TEXT; int g(int); int f(int n) { return g(n); }")?;
    let quoting = r#"'-DTEXT="a \'b\' #\\\\n'\ é\" "#;
    folder.0.write("quoting", quoting)?;
    folder.cc("-O2 -c text.c @quoting --varloc-level=0")?;
    let expected = folder.read("text.o")?;
    folder.cc("-O2 -c text.c @quoting")?;
    assert!(folder.read("text.o")? != expected);

    let inner = format!("--varloc-'level'=\"0\"\r\n{quoting}\r\n");
    let utf16: Vec<_> = "\u{feff}".encode_utf16().chain(inner.encode_utf16()).collect();
    folder.0.write("outer", "\u{feff}--varloc-level=g -O2\r\n@inner\r\n-c")?;
    for bytes in [inner.into_bytes(), utf16.into_iter().flat_map(u16::to_le_bytes).collect()] {
        folder.0.write("inner", bytes)?;
        folder.cc("@outer text.c -o from-files.o")?;
        assert!(folder.read("from-files.o")? == expected);
    }
    assert!(folder.cc("@outer -E -Qunused-arguments text.c")?.contains(r#""a 'b' #\\n é""#));

    folder.0.write("dry", "-### --varloc-verify")?;
    assert!(folder.try_cc("@dry -c scale.c")?.status.success() && !folder.has("scale.o"));
    folder.0.write("loop", "@./loop")?;
    assert!(folder.try_cc("@loop")?.stderr.contains("./loop names itself"));
    Ok(())
}

#[test]
fn commands_go_on_with_the_threads_that_can_start() -> Result<()> {
    let folder = Folder::new("threads", Target::Wasm32)?;
    let ir = folder.0.clang(&folder.0.dir().join("scale.c"), &["-g"])?;
    let varloc = |command| anyhow::Ok(Command::varloc(command)?.arg(&ir));
    let compile = varloc("compile")?.args(["-j256", "--emit=mir"]);
    let explain = varloc("explain")?.arg("--function=scale");
    for command in [compile, explain] {
        let expected = folder.0.step(&command)?;
        // The second leaves room for no thread at all.
        for limit in ["--as=4000000000", "--as=400000000", "--data=2000000000"] {
            assert_eq!(folder.0.step(&command.clone().under(["prlimit", limit]))?, expected);
        }
    }
    let cc = folder.0.driver("cc")?.args(["main.c", "scale.c"]);
    folder.0.step(&cc.under(["prlimit", "--data=500000000"]))?;
    assert_eq!(folder.run("a.out")?, "42\n");
    Ok(())
}
