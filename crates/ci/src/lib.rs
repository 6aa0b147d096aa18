//! One model of CI runs and source changes over GitHub, Jenkins and Bitbucket.
