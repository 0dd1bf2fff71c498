//! Runs a program on this machine so that it ends with its call, and with the bot.

use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, setpriority_pgrp};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::output::OutputBuffer;
use forgecrew_domain::action::Exit;

/// How long to go on reading after the kill, when a process that escaped it holds the pipe open.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// Commands get a lower priority, so that the bot answers people while builds keep every core busy.
const NICENESS: i32 = 5;

pub(crate) async fn run(mut command: Command, limit: Duration, output: &mut OutputBuffer) -> io::Result<Exit> {
    // Using one pipe for both streams keeps them in order.
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // Starting a program blocks until it runs, which on a busy machine takes long.
    let mut group = tokio::task::spawn_blocking(|| ProcessGroup::spawn(command)).await??;

    let reading = read(Receiver::from_owned_fd(reader.into())?, output);
    let waiting = async move {
        let status = timeout(limit, group.child.wait()).await;
        drop(group);
        status
    };
    tokio::pin!(reading, waiting);
    let status = tokio::select! {
        read = &mut reading => {
            read?;
            waiting.await
        }
        status = &mut waiting => {
            timeout(LAST_OUTPUT_TIMEOUT, reading).await.unwrap_or(Ok(()))?;
            status
        }
    };
    let Ok(status) = status else { return Ok(Exit::TimedOut) };
    let status = status?;
    Ok(Exit::Code(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())))
}

async fn read(mut pipe: Receiver, output: &mut OutputBuffer) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(64 * 1024);
    while pipe.read_buf(&mut buffer).await? > 0 {
        output.push(&buffer);
        buffer.clear();
    }
    Ok(())
}

/// A process group that is killed when this is dropped.
struct ProcessGroup {
    /// The leader reads a pipe that only the bot holds. However the bot dies, the pipe closes and the leader kills the
    /// group. Until the leader is reaped, the group's id cannot be reused.
    leader: Child,
    child: Child,
}

impl ProcessGroup {
    fn spawn(mut command: Command) -> io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read _; kill -9 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let child = command.process_group(Pid::as_raw(pid(&leader))).spawn()?;
        // This fails only if the bot's own priority is lower than that already.
        let _ = pid(&leader).map(|group| setpriority_pgrp(Some(group), NICENESS));
        Ok(Self { leader, child })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Programs such as `timeout` and `setsid` leave the group, so descendants are also found
        // one by one. Signals fail only for what has already ended, or has become another user's.
        let mut living = Vec::from_iter(pid(&self.child));
        while let Some(process) = living.pop() {
            let _ = kill_process(process, Signal::STOP);
            living.extend(children(process));
            let _ = kill_process(process, Signal::KILL);
        }
        if let Some(leader) = pid(&self.leader) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Returns `None` once the child has been reaped.
fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// Lists the children of a process. The list is empty on a system with no `/proc`.
pub(crate) fn children(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid())).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
