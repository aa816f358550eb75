//! The worker for `znode-client`.

use anyhow::{Result, bail};
use znode_bench::drive::{self, Contender, SESSION_TIMEOUT};
use znode_bench::{Job, Step, name_sum};
use znode_client::tls::Tls;
use znode_client::{Client, Data, EventType, Read, ReadResult, Watch};

struct Ours(Client);

impl Contender for Ours {
    type Data = Data;
    type Watch = Watch;

    async fn connect(job: &Job) -> Result<Ours> {
        let mut builder =
            Client::builder().session_timeout(SESSION_TIMEOUT).merge_reads(!job.has(Job::NO_MERGING));
        if let Some((ca, own)) = job.tls()? {
            builder = builder.tls(Tls::builder().ca_pem(ca).identity_pem(&own, &own).build()?);
        }
        let client = builder.connect(&job.addr.to_string()).await?;
        Ok(Ours(if job.has(Job::SMALL_NODES) { client.with_small_nodes() } else { client }))
    }

    async fn get(&self, path: &str) -> Result<Data> {
        Ok(self.0.get(path).await?.0)
    }

    async fn set(&self, path: &str, data: &'static [u8]) -> Result<usize> {
        Ok(self.0.set(path, data).await?.data_length as usize)
    }

    async fn list(&self, path: &str) -> Result<usize> {
        Ok(name_sum(&self.0.children(path).await?))
    }

    async fn multi_get(&self, steps: &[Step]) -> Result<usize> {
        let reads: Vec<_> = steps.iter().map(|step| Read::Data(&step.path)).collect();
        let results = self.0.multi_read(&reads).await?;
        for (step, result) in steps.iter().zip(&results) {
            let Ok(ReadResult::Data(data, _)) = result else { bail!("{result:?} for {}", step.path) };
            step.check_data(data)?;
        }
        Ok(results.len())
    }

    async fn watch(&self, path: &str) -> Result<(Data, Watch)> {
        let (data, _, watch) = self.0.get_and_watch(path).await?;
        Ok((data, watch))
    }

    async fn changed(watch: Watch, path: &str) -> Result<bool> {
        let event = watch.await?;
        Ok(event.kind() == EventType::DataChanged && event.path() == path)
    }
}

fn main() -> Result<()> {
    drive::main::<Ours>()
}
