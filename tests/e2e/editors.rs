//! The real `lldb-dap` debugs programs with the configurations that docs/editors.md gives.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::symlink;
use std::process::{Child, ChildStdout, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::{Build, Command, Rust, Target, project, require_in_order};

use crate::world::rust_program;

/// Reads what each configuration grants.
const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>

struct order { int price, count; char language, option; };

__attribute__((noinline)) int total(const struct order *order) {
  int gross = order->price * order->count;
  return 100 / (gross - 42) + gross;
}

int main(int argc, char **argv) {
  struct order order = {0, 0, *getenv("LANG"), argv[argc - 1][2]};
  fscanf(fopen("price.txt", "r"), "%d", &order.price);
  scanf("%d", &order.count);
  order.count += 1;
  int due = total(&order);
  printf("%d is due\n", due);
  return 7;
}
"#;

/// The fields that the page has under some headings.
fn configuration(build: &Build, headings: &[&str]) -> Result<Value> {
    let page = fs::read_to_string(project::root().join("docs/editors.md"))?;
    let folder = build.dir().to_str().context("the folder's name is not UTF-8")?;
    let sysroot = Rust::get()?.rustc().args(["--print", "sysroot"]).run()?;
    let page = page.replace("${workspaceFolder}", folder).replace("SYSROOT", sysroot.trim());
    let mut fields = Vec::new();
    for heading in headings {
        let section = page.split("\n## ").find(|it| it.starts_with(heading));
        let block = section.and_then(|it| it.split_once("```json")?.1.split_once("```"));
        fields.push(block.context("no configuration")?.0.trim().trim_matches(['{', '}']));
    }
    Ok(serde_json::from_str(&format!("{{{}}}", fields.join(",")))?)
}

/// A client of the Debug Adapter Protocol.
struct Editor {
    adapter: Child,
    messages: BufReader<ChildStdout>,
    requests: u64,
    /// What has come, and has not been waited for yet.
    unread: Vec<Value>,
    /// The debug console.
    console: String,
    thread: Value,
}

impl Editor {
    /// Launches the configuration under some headings, with a breakpoint.
    fn launch(build: &Build, headings: &[&str], file: &str, line: u32) -> Result<Editor> {
        let configuration = configuration(build, headings)?;
        let tools = build.dir().join("bin");
        fs::create_dir(&tools)?;
        symlink(project::varloc_debug()?, tools.join("varloc-debug"))?;
        let path = format!("{}:{}", tools.display(), env::var("PATH")?);
        let adapter = Rust::get()?
            .provide(Command::new("lldb-dap-22").arg("--no-lldbinit"))?
            .env("PATH", path);
        let mut adapter = adapter.under(["timeout", "300"]).dir(&tools).to_std();
        let mut adapter = adapter.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let messages = BufReader::new(adapter.stdout.take().context("no output")?);
        let (requests, unread, console, thread) = Default::default();
        let mut editor = Editor { adapter, messages, requests, unread, console, thread };

        editor.ask("initialize", json!({"adapterID": "lldb-dap", "pathFormat": "path"}))?;
        let request = configuration["request"].as_str().context("no request")?;
        editor.send(request, &configuration)?;
        editor.wait_for("event", "initialized")?;
        let source = json!({"path": build.dir().join(file)});
        editor.ask("setBreakpoints", json!({"source": source, "breakpoints": [{"line": line}]}))?;
        editor.ask("configurationDone", json!({}))?;
        Ok(editor)
    }

    fn send(&mut self, command: &str, arguments: &Value) -> Result<()> {
        self.requests += 1;
        let seq = self.requests;
        let text =
            json!({"seq": seq, "type": "request", "command": command, "arguments": arguments});
        let (text, pipe) = (text.to_string(), self.adapter.stdin.as_mut().context("no input")?);
        Ok(write!(pipe, "Content-Length: {}\r\n\r\n{text}", text.len())?)
    }

    /// The body of the first message in which a field has this value.
    fn wait_for(&mut self, field: &str, value: &str) -> Result<Value> {
        loop {
            if let Some(index) = self.unread.iter().position(|message| message[field] == value) {
                return Ok(self.unread.remove(index)["body"].take());
            }
            let message =
                self.receive().with_context(|| format!("no {value}\n{}", self.console))?;
            ensure!(message["success"] != false, "{message}\n{}", self.console);
            if message["event"] == "output" {
                self.console += message["body"]["output"].as_str().unwrap_or_default();
            }
            self.unread.push(message);
        }
    }

    fn receive(&mut self) -> Result<Value> {
        let mut header = String::new();
        (0..2).try_for_each(|_| self.messages.read_line(&mut header).map(drop))?;
        let length = header.strip_prefix("Content-Length:").context("lldb-dap has ended")?;
        Ok(serde_json::from_reader((&mut self.messages).take(length.trim().parse()?))?)
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.send(command, &arguments)?;
        self.wait_for("command", command)
    }

    fn resume(&mut self, how: &str) -> Result<()> {
        self.ask(how, json!({"threadId": self.thread})).map(drop)
    }

    /// Waits for a stop, and returns the innermost frame.
    fn stop(&mut self) -> Result<Value> {
        self.thread = self.wait_for("event", "stopped")?["threadId"].take();
        let mut stack = self.ask("stackTrace", json!({"threadId": self.thread, "levels": 1}))?;
        Ok(stack["stackFrames"][0].take())
    }

    /// What is shown for a local variable of a frame, or for a member that unfolding it leads to.
    fn value(&mut self, frame: &Value, path: &str) -> Result<String> {
        let mut node = self.ask("scopes", json!({"frameId": frame["id"]}))?["scopes"][0].take();
        for name in path.split('.') {
            let parent = json!({"variablesReference": node["variablesReference"]});
            let all = self.ask("variables", parent)?["variables"].take();
            let found = all.as_array().into_iter().flatten().find(|it| it["name"] == name);
            node = found.with_context(|| format!("no `{name}` in {all}"))?.clone();
        }
        Ok(node["value"].as_str().context("no value")?.to_owned())
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // This closes lldb-dap's input, at which it ends the program and itself.
        self.adapter.wait().ok();
    }
}

fn workspace(name: &str, target: Target, output: &str, count: &str) -> Result<Build> {
    let build = Build::new(&format!("editor {name}"), target)?;
    build.write("app.c", PROGRAM)?;
    build.write("price.txt", "14\n")?;
    build.write("input.txt", count)?;
    build.step(&build.driver("cc")?.args([
        "-O2",
        "-g",
        "--varloc-level=g",
        "app.c",
        "-o",
        output,
    ]))?;
    Ok(build)
}

fn breaks_steps_and_reads(build: &Build, heading: &str) -> Result<()> {
    let mut editor = Editor::launch(build, &[heading], "app.c", 15)?;
    let frame = editor.stop()?;
    assert_eq!(frame["line"], 15);
    for (member, value) in [("price", "14"), ("count", "3"), ("language", "'C'"), ("option", "'v'")]
    {
        assert_eq!(editor.value(&frame, &format!("order.{member}"))?, value);
    }
    let mut step = |how, variable| {
        editor.resume(how)?;
        let frame = editor.stop()?;
        anyhow::Ok(format!("{} {}", frame["line"], editor.value(&frame, variable)?))
    };
    assert_eq!(step("next", "order.count")?, "16 4");
    assert_eq!(step("stepIn", "order.price")?, "7 14");
    assert_eq!(step("next", "gross")?, "8 56");
    assert_eq!(step("stepOut", "order.count")?, "16 4");

    editor.ask("restart", json!({}))?;
    let frame = editor.stop()?;
    assert_eq!(editor.value(&frame, "order.count")?, "3");
    editor.resume("continue")?;
    assert_eq!(editor.wait_for("event", "exited")?["exitCode"], 7);
    editor.ask("disconnect", json!({}))?;
    require_in_order(&editor.console, &["63 is due"])
}

#[test]
fn a_session_on_webassembly() -> Result<()> {
    let build = workspace("session", Target::Wasm32, "app.wasm", "3\n")?;
    breaks_steps_and_reads(&build, "WebAssembly")?;
    assert!(!build.dir().join("connect.lldb").exists());
    Ok(())
}

#[test]
fn a_session_under_qemu() -> Result<()> {
    breaks_steps_and_reads(&workspace("session", Target::Aarch64, "app", "3\n")?, "AArch64")
}

#[test]
fn rusts_strings_are_readable_in_a_component_and_under_qemu() -> Result<()> {
    for (target, triple, name, headings) in [
        (Target::Wasm32, "wasm32-wasip2", "app.wasm", &["WebAssembly"][..]),
        (Target::Aarch64, Target::Aarch64.rust_triple(), "app", &["AArch64", "Rust"]),
    ] {
        let build = Build::new("editor-rust", target)?;
        fs::rename(rust_program(&build, triple)?, build.dir().join(name))?;
        build.write("input.txt", "3\n")?;
        let mut editor = Editor::launch(&build, headings, "src/main.rs", 31)?;
        let frame = editor.stop()?;
        assert_eq!(editor.value(&frame, "path")?, "\"--verbose\"");
        assert_eq!(editor.value(&frame, "count")?, "3");
    }
    Ok(())
}

#[test]
fn a_trap_stops_at_its_line_and_its_backtrace_is_in_the_console() -> Result<()> {
    let build = workspace("trap", Target::Wasm32, "app.wasm", "2\n")?;
    let mut editor = Editor::launch(&build, &["WebAssembly"], "app.c", 17)?;
    assert_eq!(editor.stop()?["line"], 8);
    editor.resume("continue")?;
    editor.wait_for("event", "exited")?;
    require_in_order(&editor.console, &["divide by zero", "#0 total at ", "app.c:8"])
}

#[test]
fn a_server_that_cannot_start_says_why_and_replaces_no_file() -> Result<()> {
    let build = Build::new("editor-failure", Target::Wasm32)?;
    let Err(error) = Editor::launch(&build, &["WebAssembly"], "app.c", 1) else {
        panic!("there is no module to debug");
    };
    require_in_order(&format!("{error:#}"), &["app.wasm: No such file"])?;

    let notes = build.write("notes.txt", "kept")?;
    let serve = Command::varloc_debug("serve")?.args(["app.wasm", "--background"]).arg(&notes);
    require_in_order(&build.try_step(&serve)?.stderr, &["notes.txt exists"])?;
    assert_eq!(fs::read_to_string(notes)?, "kept");
    Ok(())
}
