//! The command router: commands whose streams are addressed by offset.

use std::sync::Arc;

use beacon_sandbox::internals::provider::modal::proto::*;
use beacon_sandbox::internals::provider::{GuestProcessEvent, RelayChannelWriter};
use futures_util::StreamExt;
use tokio::sync::{Mutex, watch};
use tonic::Status;

use super::{Replies, Reply, StandIn};

const CHUNK: usize = 256 << 10;

#[derive(Default)]
struct Record {
    /// Stdout, then stderr.
    streams: [Vec<u8>; 2],
    /// A dead sandbox looks like a network fault.
    end: Option<Reply<i32>>,
}

pub struct Exec {
    /// With the number of bytes written so far.
    stdin: Mutex<(RelayChannelWriter, usize)>,
    record: watch::Receiver<Record>,
}

async fn find(stand_in: &StandIn, task_id: &str, exec_id: &str) -> Reply<Arc<Exec>> {
    let sandbox = stand_in.sandbox(task_id)?;
    if sandbox.has_ended() {
        return Err(Status::unavailable("connection refused"));
    }
    sandbox
        .execs
        .lock()
        .await
        .get(exec_id)
        .cloned()
        .ok_or_else(|| Status::not_found("no such exec"))
}

pub async fn start(
    stand_in: Arc<StandIn>,
    request: TaskExecStartRequest,
) -> Reply<TaskExecStartResponse> {
    let sandbox = stand_in.sandbox(&request.task_id)?;
    let mut execs = sandbox.execs.lock().await;
    if execs.contains_key(&request.exec_id) {
        return Ok(TaskExecStartResponse {});
    }
    let mut process = sandbox.spawn(&request.command_args).await?;
    let piped = [
        request.stdout_config() == TaskExecStdoutConfig::Pipe,
        request.stderr_config() == TaskExecStderrConfig::Pipe,
    ];
    let (recorder, record) = watch::channel(Record::default());
    execs.insert(
        request.exec_id,
        Arc::new(Exec {
            stdin: Mutex::new((process.stdin(), 0)),
            record,
        }),
    );
    tokio::spawn(async move {
        let end = loop {
            let (stream, data) = match process.next_event().await {
                Ok(GuestProcessEvent::Stdout(data)) => (0, data),
                Ok(GuestProcessEvent::Stderr(data)) => (1, data),
                Ok(GuestProcessEvent::Exit(code)) => break Ok(code),
                Err(problem) => break Err(Status::unavailable(problem.what)),
            };
            if piped[stream] {
                recorder.send_modify(|record| record.streams[stream].extend_from_slice(&data));
            }
        };
        recorder.send_modify(|record| record.end = Some(end));
    });
    Ok(TaskExecStartResponse {})
}

pub async fn write(
    stand_in: Arc<StandIn>,
    request: TaskExecStdinWriteRequest,
) -> Reply<TaskExecStdinWriteResponse> {
    let exec = find(&stand_in, &request.task_id, &request.exec_id).await?;
    if !request.data.is_empty() && exec.record.borrow().end.is_some() {
        return Err(Status::failed_precondition("the process has exited"));
    }
    let (stdin, written) = &mut *exec.stdin.lock().await;
    let repeated = written
        .checked_sub(request.offset as usize)
        .ok_or_else(|| Status::out_of_range("a gap in stdin"))?;
    let fresh = request.data.get(repeated..).unwrap_or_default();
    *written += fresh.len();
    let mut result = stdin.write(fresh).await;
    if request.eof {
        result = result.and(stdin.send_eof().await);
    }
    result
        .map(|()| TaskExecStdinWriteResponse {})
        .map_err(|problem| Status::unavailable(problem.what))
}

pub async fn read(
    stand_in: Arc<StandIn>,
    request: TaskExecStdioReadRequest,
) -> Reply<Replies<TaskExecStdioReadResponse>> {
    let record = find(&stand_in, &request.task_id, &request.exec_id)
        .await?
        .record
        .clone();
    let stream = request.file_descriptor() as usize;
    let chunks = futures_util::stream::try_unfold(
        (record, request.offset as usize),
        move |(mut record, offset)| async move {
            let _ = record
                .wait_for(|record| record.streams[stream].len() > offset || record.end.is_some())
                .await;
            let (data, end) = {
                let record = record.borrow();
                let rest = record.streams[stream].get(offset..).unwrap_or_default();
                (rest[..rest.len().min(CHUNK)].to_vec(), record.end.clone())
            };
            match data.len() {
                0 => end.transpose().map(|_| None),
                length => Ok(Some((
                    TaskExecStdioReadResponse { data },
                    (record, offset + length),
                ))),
            }
        },
    );
    Ok(chunks.boxed())
}

pub async fn wait(
    stand_in: Arc<StandIn>,
    request: TaskExecWaitRequest,
) -> Reply<TaskExecWaitResponse> {
    let mut record = find(&stand_in, &request.task_id, &request.exec_id)
        .await?
        .record
        .clone();
    let _ = record.wait_for(|record| record.end.is_some()).await;
    Ok(
        match record
            .borrow()
            .end
            .clone()
            .unwrap_or_else(|| Err(Status::unavailable("shutting down")))?
        {
            code @ 129..=192 => TaskExecWaitResponse {
                code: None,
                signal: Some(code - 128),
            },
            code => TaskExecWaitResponse {
                code: Some(code),
                signal: None,
            },
        },
    )
}
