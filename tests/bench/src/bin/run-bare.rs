//! The floor: a blocking socket loop that sends ready-made requests and looks only at each reply's error code.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use znode_bench::drive::SESSION_TIMEOUT;
use znode_bench::{Job, Meter, Mode, Op, Step, Tally};
use znode_harness::{Payload, opcode};

/// Above the largest reply of any row.
const BUFFER: usize = 4 << 20;

fn request(step: &Step) -> Vec<u8> {
    let begin = |opcode| Payload::request(1, opcode).buffer(&step.path);
    match step.op {
        Op::Get => begin(opcode::GET_DATA).bool(false).framed(),
        Op::List => begin(opcode::GET_CHILDREN).bool(false).framed(),
        Op::Acl => begin(opcode::GET_ACL).framed(),
        Op::Set => begin(opcode::SET_DATA).buffer(&step.data).int(-1).framed(),
    }
}

fn multi_read(steps: &[Step]) -> Vec<u8> {
    let header = |request: Payload, opcode| request.int(opcode).bool(opcode < 0).int(-1);
    let add = |request, step: &Step| header(request, opcode::GET_DATA).buffer(&step.path).bool(false);
    header(steps.iter().fold(Payload::request(1, opcode::MULTI_READ), add), -1).framed()
}

fn requests(job: &Job, steps: &[Step]) -> Vec<Vec<u8>> {
    match job.mode {
        Mode::Multi => steps.chunks_exact(job.batch).map(multi_read).collect(),
        _ => steps.iter().map(request).collect(),
    }
}

fn phase(stream: &mut TcpStream, job: &Job, requests: &[Vec<u8>], time: Option<Duration>) -> Result<Tally> {
    let (mut tally, mut sent) = (Tally::default(), VecDeque::new());
    let (mut input, mut filled, mut output) = (vec![0; BUFFER], 0, Vec::new());
    let mut requests = requests.iter().cycle().take(if time.is_some() { usize::MAX } else { requests.len() });
    let started = Instant::now();
    let mut now = started;
    loop {
        if time.is_none_or(|time| now - started < time) {
            for request in requests.by_ref().take(job.in_flight - sent.len()) {
                output.extend_from_slice(request);
                sent.push_back(now);
            }
            stream.write_all(&output)?;
            output.clear();
        }
        if sent.is_empty() {
            return Ok(tally);
        }
        let read = stream.read(&mut input[filled..])?;
        ensure!(read > 0, "the connection was closed");
        filled += read;
        now = Instant::now();
        let mut rest = &input[..filled];
        while let Some((reply, after)) = rest
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_be_bytes(*length) as usize))
        {
            ensure!(reply.get(12..16) == Some(&[0; 4]), "the server refused a request");
            if let Some(at) = sent.pop_front().filter(|_| tally.calls & (job.timed_every() - 1) == 0) {
                tally.note(now - at);
            }
            tally.calls += job.batch;
            rest = after;
        }
        let used = filled - rest.len();
        if used > 0 {
            input.copy_within(used..filled, 0);
            filled -= used;
        }
    }
}

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let mut stream = TcpStream::connect(job.addr)?;
    stream.set_nodelay(true)?;
    let timeout = SESSION_TIMEOUT.as_millis() as i32;
    stream.write_all(
        &Payload::default().int(0).long(0).int(timeout).long(0).buffer([0; 16]).bool(false).framed(),
    )?;
    stream.read_exact(&mut [0; 4 + 37])?;

    let (warm_up, measured, time) = job.phases();
    phase(&mut stream, job, &requests(job, warm_up), Some(job.warm_up))?;
    let requests = requests(job, measured);
    let meter = Meter::start()?;
    println!("{}", meter.stop(&[phase(&mut stream, job, &requests, time)?])?);
    Ok(())
}
