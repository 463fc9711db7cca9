<?xml version="1.0" encoding="UTF-8"?>
<!-- The parts of a NiFi server, which assembly.py downloads and puts together. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>nifi-udf</groupId>
  <artifactId>nifi-parts</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <!-- Without NiFi's own choice of versions, Maven picks libraries too old for the processors. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.nifi</groupId>
        <artifactId>nifi-standard-bundle</artifactId>
        <version>${nifi.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.nifi</groupId>
      <artifactId>nifi-standard-processors</artifactId>
      <version>${nifi.version}</version>
    </dependency>
  </dependencies>

  <build>
    <defaultGoal>dependency:copy dependency:copy-dependencies@standard</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <executions>
          <execution>
            <id>standard</id>
            <configuration>
              <includeScope>runtime</includeScope>
              <outputDirectory>standard</outputDirectory>
            </configuration>
          </execution>
        </executions>
        <configuration>
          <outputDirectory>lib</outputDirectory>
          <artifactItems>
            <!-- The class path. Items with no version take the one that NiFi manages. -->
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-api</artifactId></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-runtime</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-nar-utils</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-stateless-api</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-framework-api</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-server-api</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-properties</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-property-utils</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-python-framework-api</artifactId><version>${nifi.version}</version></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>jcl-over-slf4j</artifactId></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>log4j-over-slf4j</artifactId></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>jul-to-slf4j</artifactId></artifactItem>
            <artifactItem><groupId>ch.qos.logback</groupId><artifactId>logback-classic</artifactId></artifactItem>
            <artifactItem><groupId>ch.qos.logback</groupId><artifactId>logback-core</artifactId></artifactItem>
            <!-- The framework, the Python host, and the record readers and writers. -->
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-jetty-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-framework-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-server-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-standard-services-api-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-provenance-repository-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-standard-shared-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-py4j-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-record-serialization-services-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <!-- More controller services, and drivers that every pool then finds. -->
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-dbcp-service-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-lookup-services-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-distributed-cache-services-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-registry-nar</artifactId><version>${nifi.version}</version><type>nar</type></artifactItem>
            <artifactItem><groupId>org.xerial</groupId><artifactId>sqlite-jdbc</artifactId><version>3.51.0.0</version></artifactItem>
            <artifactItem><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.5</version></artifactItem>
            <!-- NiFi's own Python code. -->
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-python-framework</artifactId><version>${nifi.version}</version><outputDirectory>python</outputDirectory></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-python-extension-api</artifactId><version>${nifi.version}</version><outputDirectory>python</outputDirectory></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
