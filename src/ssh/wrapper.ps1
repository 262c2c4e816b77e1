# Runs one command for the ToolHub server, and ends all that it started when stdin closes.
# Written for Windows PowerShell 5.1 and later.

function Read-Text([string] $Base64) {
    [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Base64))
}

# Sends a report in the form that session.rs reads.
function Send-Report([string] $Id, [string] $Kind, [int] $Code) {
    $text = $Id + $Kind + $Code.ToString([Globalization.CultureInfo]::InvariantCulture).PadLeft(11)
    [byte[]] $bytes = @(255) + [Text.Encoding]::ASCII.GetBytes($text)
    $stdout = [Console]::OpenStandardOutput()
    $stdout.Write($bytes, 0, $bytes.Length)
    $stdout.Flush()
}

function Invoke-Remote(
    [string] $Id, [string] $Directory, [string] $Program, [string] $Line, [bool] $FitsBatch, [string[]] $Pairs
) {
    $ErrorActionPreference = 'Stop'
    $start = New-Object Diagnostics.ProcessStartInfo
    try { Set-Location -LiteralPath $Directory } catch { Send-Report $Id 'D' 0; return }
    $start.WorkingDirectory = $PWD.ProviderPath
    $shell = $env:ComSpec
    for ($i = 0; $i -lt $Pairs.Length; $i += 2) {
        $start.EnvironmentVariables[$Pairs[$i]] = $Pairs[$i + 1]
        if ($Pairs[$i] -eq 'PATH') { $env:PATH = $Pairs[$i + 1] }
    }
    $name = [Management.Automation.WildcardPattern]::Escape($Program)
    try { $path = @(Get-Command -CommandType Application -Name $name)[0].Path } catch { $path = $null }
    if (-not $path) { Send-Report $Id 'P' 0; return }
    $start.FileName = $path
    $start.Arguments = $Line
    if ($path -match '\.(bat|cmd)[. ]*$') {
        if (-not $FitsBatch) { Send-Report $Id 'B' 0; return }
        $start.FileName = $shell
        $start.Arguments = '/d /v:off /s /c ""' + $path + '" ' + $Line + '"'
    }
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $true
    try { $process = [Diagnostics.Process]::Start($start) } catch { Send-Report $Id 'P' 0; return }
    $process.StandardInput.Close()
    Send-Report $Id 'S' 0
    $closed = [Console]::OpenStandardInput().ReadAsync((New-Object byte[] 1), 0, 1)
    while (-not $process.WaitForExit(100)) {
        if ($closed.IsCompleted) {
            # Only PowerShell 7 can end a tree by itself.
            try { $process.Kill($true) } catch { taskkill.exe /T /F /PID $process.Id | Out-Null }
            return
        }
    }
    Send-Report $Id 'X' $process.ExitCode
}
