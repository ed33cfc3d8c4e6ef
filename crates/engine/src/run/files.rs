//! The files that a run writes.

use anyhow::Result;
use rigorrun_project::Project;
use rigorrun_record::{Resume, Run};

use crate::in_progress::InProgressLog;
use crate::options::Options;
use crate::records::{self, Recorder};
use crate::resume::{BeforeStop, ReopenedRun};

pub(super) struct RunFiles {
    pub recorder: Recorder,
    pub in_progress: Option<InProgressLog>,
}

impl RunFiles {
    /// Only `options.record`, if that is set.
    pub fn standalone(options: &Options) -> Result<Self> {
        let mut recorder = Recorder::default();
        if let Some(path) = &options.record {
            recorder.add_copy(path)?;
        }
        Ok(Self {
            recorder,
            in_progress: None,
        })
    }

    /// Also a new record and its in-progress log, in the project's `runs/`.
    pub fn create(project: &Project, options: &Options, run_id: &str) -> Result<Self> {
        let (mut files, path) = (
            Self::standalone(options)?,
            records::path_in(&project.folder, run_id),
        );
        files.recorder.set_primary(&path)?;
        files.in_progress = Some(InProgressLog::open(&path)?);
        Ok(files)
    }

    /// Appends `resume` to the record of a reopened run, and to its copies.
    pub fn resume(
        project: &Project,
        options: &Options,
        reopened: ReopenedRun,
        resume: Resume,
    ) -> Result<(Self, Run, BeforeStop)> {
        let ReopenedRun {
            mut run,
            in_progress,
            before_stop,
            copy,
        } = reopened;
        let path = records::path_in(&project.folder, &run.start.run);
        let mut recorder = Recorder::reopen(&path, options.record.iter().chain(&copy))?;
        recorder.add_resume(&mut run, resume)?;
        Ok((
            Self {
                recorder,
                in_progress: Some(in_progress),
            },
            run,
            before_stop,
        ))
    }

    pub fn mark_finished(self) {
        if let Some(log) = self.in_progress {
            log.remove();
        }
    }
}
