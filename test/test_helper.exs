ExArrow.Test.Telemetry.install()
ExUnit.start(assert_receive_timeout: 5_000, timeout: 300_000)
