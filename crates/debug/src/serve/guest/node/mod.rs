//! The program in node, where a script loads the module and supplies its imports.
//!
//! | Module | Job |
//! |---|---|
//! | [`process`] | starts node, and keeps it from outliving us |
//! | [`inspector`] | speaks V8's inspector protocol |
//! | [`control`] | decides at each of V8's pauses whether the program has stopped |
//! | [`pause`] | reads what V8 says of a pause |
//! | [`flow`] | finds the instructions that V8 passes without pausing |
//! | [`scripts`] | knows which of the loaded modules have our code, and sets breakpoints there |
//! | [`pairing`] | finds our module's code in the one that the script loaded |
//! | [`values`] | reads locals, globals, operands and memory |
//! | [`structure`] | sorts instructions, for [`flow`] and [`pairing`] |

mod control;
mod flow;
mod inspector;
mod pairing;
mod pause;
mod process;
mod scripts;
mod structure;
mod values;

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use self::control::Control;
use self::inspector::{Inspector, Notification};
use self::process::{Process, Warden};
use super::{Guest, Until};
use crate::image::Image;
use crate::machine::{Place, Unmapped, Word};
use crate::run::Program;
use crate::serve::Event;
use crate::world::Input;

/// A node that has not paused this long after an interrupt is taken to run no JavaScript.
const IDLE: Duration = Duration::from_millis(200);

/// The other threads' handle on the program. Dropping it ends node.
pub struct Node {
    control: Arc<Mutex<Control>>,
    _warden: Warden,
}

impl Node {
    /// Starts node, which stops before the script's first statement.
    pub fn start(
        program: &Program,
        script: &Path,
        image: Arc<Image>,
        input: Input,
        events: Sender<Event>,
    ) -> Result<Node> {
        ensure!(image.component.is_none(), "node runs no components; leave out --node");
        pairing::require_valid(&image)?;
        let input = match program.world.resolve()?.input {
            Input::Inherited => input,
            named => named,
        };
        let warden = Warden::start()?;
        let process = Process::start(script, &program.args, input.open()?, &warden)?;
        let (inspector, notifications) = Inspector::connect(process.inspector_url())?;
        let control = Arc::new(Mutex::new(Control::new(inspector, image, events.clone())?));
        let node = Node { control: Arc::clone(&control), _warden: warden };
        thread::spawn(move || events.send(Event::Ended(follow(process, &control, &notifications))));
        Ok(node)
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        lock(&self.control)
    }
}

/// Acts on what V8 reports until node ends, and returns its exit status.
fn follow(
    process: Process,
    control: &Mutex<Control>,
    notifications: &Receiver<Notification>,
) -> Result<u8> {
    loop {
        match notifications.recv_timeout(IDLE).map(|it| lock(control).handle(&it)) {
            Ok(Err(error)) if !error.is::<inspector::Closed>() => return Err(error),
            Ok(_) => {}
            Err(RecvTimeoutError::Timeout) => lock(control).wake(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let status = process.wait()?;
    lock(control).warn_if_unused();
    Ok(status)
}

fn lock(control: &Mutex<Control>) -> MutexGuard<'_, Control> {
    control.lock().expect("no thread panics")
}

impl Guest for Node {
    fn resume(&self, until: Until) {
        self.control().resume(until);
    }

    fn interrupt(&self) {
        self.control().interrupt();
    }

    fn forget_interrupt(&self) {
        self.control().forget_interrupt();
    }

    fn read(&self, frame: usize, place: Place) -> Option<Word> {
        self.control().read(frame, place)
    }

    fn read_memory(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        let mut control = self.control();
        control.memory()?.read(&mut control.inspector, address, length)
    }

    fn write_memory(&self, address: usize, bytes: Vec<u8>) -> Result<(), Unmapped> {
        let mut control = self.control();
        control.memory().ok_or(Unmapped)?.write(&mut control.inspector, address, &bytes)
    }
}
