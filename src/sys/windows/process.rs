//! A child and everything that it starts, in one Job Object. The child joins it before its first
//! instruction, and the job dies with its handle, so not even a crash of the server leaves any.

use super::check;
use crate::sys::pump::{self, Inflow, Outflow};
use crate::sys::{Exit, Flow, Input, Launch};
use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS, WAIT_OBJECT_0};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, INFINITE, WaitForSingleObject,
};

// `std` does not give out the main thread's handle, which `ResumeThread` would need.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// How long a killed tree may take to go and to let go of its pipes.
const REAP_TIMEOUT: Duration = Duration::from_millis(500);

/// A running child.
#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) stdout: Pipe,
    /// Absent when merged into `stdout`.
    pub(crate) stderr: Option<Pipe>,
    child: Child,
    job: OwnedHandle,
    input: Option<Outflow>,
    /// Shared with the pipes, which callers may move out.
    reported: Arc<AtomicBool>,
}

impl Process {
    pub(crate) fn spawn(launch: Launch) -> io::Result<Self> {
        if !launch.inherit.is_empty() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut command = command(&launch);
        let mut fed = |bytes: &[u8]| -> io::Result<Outflow> {
            let (reader, writer) = io::pipe()?;
            command.stdin(reader);
            Outflow::start(writer).inspect(|input| input.send(bytes))
        };
        let input = match &launch.input {
            Input::Null => None,
            Input::Bytes(bytes) => fed(bytes).map(|_closed| None)?,
            Input::Held(bytes) => Some(fed(bytes)?),
        };
        let reported = Arc::default();
        let (stdout, out) = Pipe::new(&reported)?;
        let separate = (!launch.merge_output).then(|| Pipe::new(&reported));
        let (stderr, err) = separate.transpose()?.unzip();
        command.stderr(err.map_or_else(|| out.try_clone(), Ok)?).stdout(out);

        let job = new_job()?;
        let child = command.spawn()?;
        // From here on, the loaded image keeps its file from being written.
        drop(launch.image);
        let mut process = Self { stdout, stderr, child, job, input, reported };
        process.release().inspect_err(|_| drop(process.child.kill()))?;
        Ok(process)
    }

    /// Puts the suspended child in its job and lets it run.
    fn release(&self) -> io::Result<()> {
        let handle = self.child.as_handle().try_clone_to_owned()?;
        // SAFETY: both handles are open.
        unsafe {
            check(AssignProcessToJobObject(self.job.as_raw_handle(), handle.as_raw_handle()))?;
            if NtResumeProcess(handle.as_raw_handle()) < 0 {
                return Err(io::Error::other("the new process could not be resumed"));
            }
        }
        let watch = move || {
            exits_within(&handle, INFINITE);
            pump::wake();
        };
        std::thread::Builder::new().spawn(watch).map(drop)
    }

    /// Only Linux counts the processes that were still running when the child exited.
    pub(crate) fn leftovers_killed(&self) -> usize {
        0
    }

    /// How the child ended, if it has. Whatever it left running is ended too; what they all wrote
    /// can still be read.
    pub(crate) fn try_wait(&mut self) -> Option<Exit> {
        let status = self.child.try_wait().ok()??;
        if !self.reported.swap(true, Ordering::SeqCst) {
            self.kill();
        }
        Some(Exit::Code(status.code().unwrap_or(-1)))
    }

    /// Ends the whole tree. Windows has no way to ask a program without a console to stop.
    pub(crate) fn terminate(&mut self) {
        self.kill();
    }

    /// Ends the whole tree now.
    pub(crate) fn kill(&mut self) {
        self.input = None;
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }

    pub(super) fn has_unreported_exit(&self) -> bool {
        !self.reported.load(Ordering::SeqCst) && exits_within(&self.child, 0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        exits_within(&self.child, REAP_TIMEOUT.as_millis() as u32);
    }
}

/// `std` quotes each argument by the C runtime's rules. For a batch file it uses `cmd.exe`'s rules
/// instead, and refuses an argument that cannot be made safe.
fn command(launch: &Launch) -> Command {
    let mut command = Command::new(dunce::simplified(&launch.program));
    command.current_dir(dunce::simplified(&launch.cwd));
    command.env_clear().envs(launch.env.iter().cloned());
    command.stdin(Stdio::null()).creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
    let is_cmd = launch.program.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("cmd"));
    match launch.args.as_slice() {
        // `cmd.exe` knows no escapes: with /s it drops the outer quotes and runs the rest as it is.
        [switches @ .., run, line] if is_cmd && run.eq_ignore_ascii_case("/c") => {
            let quoted = OsString::from_iter(["\"".as_ref(), line.as_os_str(), "\"".as_ref()]);
            command.args(switches).args(["/s", "/c"]).raw_arg(quoted)
        }
        args => command.args(args),
    };
    command
}

fn new_job() -> io::Result<OwnedHandle> {
    // SAFETY: the call returns a new handle or null.
    let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
    let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // The second flag keeps a crash from waiting on a dialogue box that nobody sees.
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the pointer and size describe `limits`, whose type is the one that `class` names.
    check(unsafe {
        SetInformationJobObject(job.as_raw_handle(), class, ptr::from_ref(&limits).cast(), size)
    })?;
    Ok(job)
}

fn exits_within(process: &impl AsRawHandle, milliseconds: u32) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) == WAIT_OBJECT_0 }
}

/// The reading end of a child's output.
#[derive(Debug)]
pub(crate) struct Pipe {
    pub(super) inflow: Inflow,
    exit_reported: Arc<AtomicBool>,
}

impl Pipe {
    fn new(exit_reported: &Arc<AtomicBool>) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let exit_reported = Arc::clone(exit_reported);
        Ok((Self { inflow: Inflow::start(reader)?, exit_reported }, writer))
    }

    /// Reads what the child has written. It never waits for the child, but after the exit it does
    /// wait for the thread, so that the last of the output is not missed.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Flow {
        let exited = self.exit_reported.load(Ordering::SeqCst);
        self.inflow.read(buffer, if exited { REAP_TIMEOUT } else { Duration::ZERO })
    }
}
